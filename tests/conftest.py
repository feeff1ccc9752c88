import contextlib
import os

import pytest
from hypothesis import HealthCheck, settings

from samples import citus, postgres
from samples.processes import Machine, isolated_environment

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and "needs Citus" not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_real_home(tmp_path_factory):
    environment = isolated_environment(tmp_path_factory.mktemp("home"))
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(scope="session")
def cluster():
    programs = postgres.find_programs() or pytest.skip("PostgreSQL is not installed")
    # Only processes crash here, never the machine. Syncing every test's database made a restart take a minute.
    with postgres.Cluster(programs, fsync="off") as running:
        yield running


@pytest.fixture
def new_machine(tmp_path):
    with contextlib.ExitStack() as machines:
        yield lambda name, store=None: machines.enter_context(Machine(tmp_path / name, store))


@pytest.fixture
def laptop(new_machine):
    return new_machine("laptop")


@pytest.fixture
def central(new_machine):
    return new_machine("central")


@pytest.fixture(scope="session")
def sharded_original():
    with citus.new_store(citus.URL or pytest.skip(citus.MISSING)) as url:
        yield url


@pytest.fixture
def sharded(sharded_original):
    """The URL of an empty store on Citus."""
    with citus.copy_of(citus.URL, sharded_original) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql", *["citus"] * bool(citus.URL)])
def any_store(request, new_machine):
    """A machine on each kind of store: a test that takes it is part of the stores' contract."""
    if request.param == "citus":
        return new_machine("desk", request.getfixturevalue("sharded"))
    return new_machine("desk", request.param == "postgresql" and request.getfixturevalue("cluster").new_database())
