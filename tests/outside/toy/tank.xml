<fmiModelDescription fmiVersion="3.0" modelName="tank" instantiationToken="tank">
  <CoSimulation modelIdentifier="tank" canHandleVariableCommunicationStepSize="true"/>
  <UnitDefinitions>
    <Unit name="K"><BaseUnit K="1"/><DisplayUnit name="Réaumur" factor="0.8" offset="-218.52"/></Unit>
    <Unit name="watts of ours"><BaseUnit kg="1" m="2" s="-3"/></Unit>
  </UnitDefinitions>
  <TypeDefinitions><Float64Type name="Temperature" unit="K"/></TypeDefinitions>
  <ModelVariables>
    <Float64 name="T" valueReference="0" causality="output" declaredType="Temperature"/>
    <Float64 name="P" valueReference="1" causality="input" start="0" unit="watts of ours" min="0" max="2000"/>
    <Float64 name="inlet" valueReference="2" causality="input" start="0" declaredType="Temperature"/>
    <Float64 name="tau" valueReference="3" causality="parameter" variability="fixed" start="1"/>
    <Float64 name="E" valueReference="4" causality="output" unit="J"/>
    <Float64 name="time" valueReference="5" causality="independent" unit="s"/>
    <Int32 name="stages" valueReference="6" causality="parameter" variability="fixed" start="1"/>
    <Boolean name="plugged" valueReference="7" causality="input" start="false"/>
    <Float64 name="fails_at" valueReference="8" causality="parameter" variability="fixed" start="1e99"/>
  </ModelVariables>
  <ModelStructure><Output valueReference="0"/><Output valueReference="4"/></ModelStructure>
</fmiModelDescription>
