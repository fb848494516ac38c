import math

import pytest

from richcap.parameters import ParameterError
from richcap.settings import Settings


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"lam": 1.5}, "lam = 1.5: .*less than or equal to 1"),
        ({"lam": math.nan}, "lam = nan: .*finite"),
        ({"lam": "half"}, "lam = 'half'"),
        ({"lamda": 0.5}, "Unknown parameter 'lamda'. Did you mean 'lam'"),
        ({"preset": "smal"}, "^preset = 'smal': .*'toy', 'small' or 'paper'$"),
        ({"epochs": 0}, "epochs = 0"),
        ({"epochs": 1.5}, "epochs = 1.5"),
        ({"data": "no/such/folder"}, "no/such/folder does not exist"),
    ],
)
def test_a_bad_parameter_is_named(given, cause):
    with pytest.raises(ParameterError, match=cause):
        Settings.create(**given)


def test_values_are_read_as_papermill_passes_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2024").mkdir()
    settings = Settings.create(lam=1, lr="3e-4", reference="false", data=2024, rank="", seed=None)
    assert (settings.lam, settings.lr, settings.reference) == (1.0, 3e-4, False)
    assert (settings.data, settings.rank, settings.seed) == (tmp_path / "2024", 8, 0)


def test_a_parameter_that_this_notebook_does_not_take_is_refused():
    cells = ["", "seed = 0  # help", "# Parameters\nlam = 0.1\n", "the check itself"]
    with pytest.raises(ParameterError, match="Unknown parameter 'lam'"):
        Settings.from_notebook({"In": cells, "seed": 0, "lam": 0.1})


def test_the_toy_is_kept_out_of_the_committed_tables_before_any_work():
    with pytest.raises(ParameterError, match="not for the toy"):
        Settings.create(reference=True)
