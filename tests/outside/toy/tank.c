/* An FMI 3 tank: dT/dt = (inlet - T) / tau + stages * power / 1000, if it is plugged in. */
#include <math.h>
#include <stdlib.h>
#include "fmi3Functions.h"

enum { TEMPERATURE, POWER, INLET, TAU, ENERGY, TIME, STAGES, PLUGGED, FAILS_AT, COUNT };
static double value[COUNT] = {[TEMPERATURE] = 300, [TAU] = 1, [STAGES] = 1, [FAILS_AT] = 1e99};
static fmi3LogMessageCallback say;

fmi3Instance fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, fmi3Boolean visible,
    fmi3Boolean logging, fmi3Boolean events, fmi3Boolean early, const fmi3ValueReference wanted[], size_t count,
    fmi3InstanceEnvironment environment, fmi3LogMessageCallback log, fmi3IntermediateUpdateCallback update) {
    say = log;
    return value;
}

fmi3Status fmi3EnterInitializationMode(fmi3Instance self, fmi3Boolean has_tolerance, fmi3Float64 tolerance,
    fmi3Float64 start, fmi3Boolean has_stop, fmi3Float64 stop) {
    value[TIME] = start;
    return fmi3OK;
}

fmi3Status fmi3DoStep(fmi3Instance self, fmi3Float64 time, fmi3Float64 step, fmi3Boolean forwards, fmi3Boolean *event,
    fmi3Boolean *end, fmi3Boolean *early, fmi3Float64 *reached) {
    if (fabs(time - value[TIME]) > 1e-6 || time >= value[FAILS_AT]) {
        say(NULL, fmi3Error, "error", "the solver is stuck");
        return fmi3Error;
    }
    double drawn = value[PLUGGED] * value[STAGES] * value[POWER], settled = value[INLET] + value[TAU] * drawn / 1000;
    value[TEMPERATURE] = settled + (value[TEMPERATURE] - settled) * exp(-step / value[TAU]);
    value[ENERGY] += drawn * step;
    value[TIME] += step;
    *event = *end = *early = false;
    return fmi3OK;
}

#define ACCESS(Type) \
    fmi3Status fmi3Get##Type(fmi3Instance self, const fmi3ValueReference at[], size_t n, fmi3##Type to[], size_t m) { \
        for (size_t i = 0; i < n; i++) to[i] = value[at[i]]; \
        return fmi3OK; \
    } \
    fmi3Status fmi3Set##Type(fmi3Instance self, const fmi3ValueReference at[], size_t n, const fmi3##Type from[], size_t m) { \
        for (size_t i = 0; i < n; i++) value[at[i]] = from[i]; \
        return fmi3OK; \
    }
ACCESS(Float64)
ACCESS(Int32)
ACCESS(Boolean)

fmi3Status fmi3ExitInitializationMode(fmi3Instance self) { return fmi3OK; }
fmi3Status fmi3Terminate(fmi3Instance self) { return fmi3OK; }
void fmi3FreeInstance(fmi3Instance self) {}
