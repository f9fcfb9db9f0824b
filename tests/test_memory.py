import proclimits
import pytest

from fastbandit.memory import available_memory, require_memory


def test_a_job_must_fit_in_the_room_that_its_control_group_has_left(monkeypatch):
    budget = proclimits.MemoryBudget(limit=10**8, used=9 * 10**7, available=10**7)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert require_memory(4e6, "a study", "shorten it") == 6 * 10**6
    with pytest.raises(MemoryError, match=r"a study needs 2\.0 GB .*; shorten it"):
        require_memory(2e9, "a study", "shorten it")


def test_without_a_control_group_the_machine_is_the_limit(monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: None)
    assert 10**7 < available_memory() <= proclimits.get_machine_memory_bytes()
