"""The office's matrices, written in each format and read back."""

import numpy as np
import pytest
from scipy.io import savemat

from gpmpc.errors import InputError
from gpmpc.plants.building.matrix_files import load_matrices
from gpmpc.plants.building.office import office
from gpmpc.plants.building.plant import Building

ROOM = office()._asdict()


def npz(folder, matrices):
    np.savez(folder / "room.npz", **matrices)
    return folder / "room.npz"


def mat(folder, matrices):
    savemat(folder / "room.mat", matrices)
    return folder / "room.mat"


def mat_with_pages(folder, matrices):
    return mat(folder, matrices | {name: np.moveaxis(matrices[name], 0, 2) for name in ("Bvu", "Bxu")})


def mat_with_cells(folder, matrices):
    return mat(folder, matrices | {name: np.fromiter(matrices[name], object) for name in ("Bvu", "Bxu")})


def eth(folder, matrices):
    """With two more inputs in the middle, which the reader must drop."""
    blocks = {name: matrices[name] for name in ("A", "Bv") if name in matrices}
    blocks["Bu"] = np.insert(matrices["Bu"], [2, 2], 7.0, axis=1)
    for name in ("Bvu", "Bxu"):
        blocks |= {f"{name}{i}": page for i, page in enumerate(np.insert(matrices[name], [2, 2], 7.0, axis=0), 1)}
    lines = [f"(*\n discrTimeStep = {matrices.get('dt_hours', 1)} h\n*)"]
    for name, block in blocks.items():
        lines.append(f'\nMATRIX "{name}"   NODATA_STR NaN   N_ROWS {len(block)}   N_COLS {block.shape[1]} ')
        lines += ["\t".join(map(str, row)) for row in block]
    (folder / "room.txt").write_text("\n".join(lines), newline="\r\n")
    return folder / "room.txt"


@pytest.mark.parametrize("write", [npz, mat, mat_with_pages, mat_with_cells, eth])
def test_each_format_gives_the_matrices_back(tmp_path, write):
    for read, written in zip(load_matrices(write(tmp_path, ROOM)), office(), strict=True):
        np.testing.assert_array_equal(read, written)
        assert read.flags.carray


@pytest.mark.parametrize("write", [npz, mat, eth])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": ROOM["A"][:, :11]}, r"A has shape \(12, 11\)"),
        ({"Bu": ROOM["Bu"][:11]}, r"Bu has shape \(11, 4\), but must have \(12, 4\)"),
        ({"Bvu": ROOM["Bvu"][..., :7]}, "Bvu1? has shape"),
        ({"Bv": np.where(np.eye(12, 8, 3), np.nan, ROOM["Bv"])}, r"Bv holds nan at index \(0, 3\)"),
        ({"A": 1.01 * ROOM["A"]}, "A is unstable"),
        ({"Bxu": -ROOM["Bxu"]}, "with cooling at 1 is unstable"),
        ({"dt_hours": 0.25}, "time step, is 0.25 h"),
        ({"Bv": None}, "no matrix Bv"),
    ],
)
def test_a_wrong_matrix_is_named(tmp_path, write, change, message):
    path = write(tmp_path, {name: value for name, value in (ROOM | change).items() if value is not None})
    with pytest.raises(InputError, match=f"{path.name}: .*{message}"):
        load_matrices(path)


@pytest.mark.parametrize("write", [npz, mat, eth])
@pytest.mark.parametrize("kept", [0, 700])
def test_a_file_cut_short_is_named(tmp_path, write, kept):
    path = write(tmp_path, ROOM)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=path.name):
        load_matrices(path)


def test_a_room_of_one_state_follows_its_equation(tmp_path):
    single = {"A": [[0.9]], "Bu": [[0, 0, 0, 0.1]], "Bv": np.eye(1, 8, 6) / 10}
    path = npz(tmp_path, single | {"Bvu": np.zeros((4, 1, 8)), "Bxu": np.zeros((4, 1, 1))})
    log = Building(Building.Settings(matrices=path, sensor_noise=0, test_days=1)).validation_logs()["test"]
    expected = 0.9 * log.outputs[0, :, 0] + 0.1 * log.inputs[0, :, 3] + 0.1 * log.disturbances[0, :, 6]
    np.testing.assert_allclose(log.outputs[0, 1:, 0], expected[:-1])
