"""The checks against the papers cannot drop out of a test run unseen."""

import pytest

from tests import support


def test_a_missing_file_fails_where_there_is_reference_data(monkeypatch, tmp_path):
    monkeypatch.setattr(support, "DATA", tmp_path)
    with pytest.raises(pytest.fail.Exception, match=r"lacks raw/adult\.csv"):
        support.reference("raw/adult.csv")


def test_only_a_machine_without_reference_data_skips(monkeypatch, tmp_path):
    monkeypatch.setattr(support, "DATA", tmp_path / "absent")
    monkeypatch.delenv("EVENHAND_DATA", raising=False)
    with pytest.raises(pytest.skip.Exception, match="reference data is absent"):
        support.reference("raw/adult.csv")
    monkeypatch.setenv("EVENHAND_DATA", str(tmp_path / "absent"))
    with pytest.raises(pytest.fail.Exception, match="correct EVENHAND_DATA"):
        support.reference("raw/adult.csv")
