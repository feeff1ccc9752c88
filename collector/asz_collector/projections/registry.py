"""Lists every projection, in the order in which they run."""

from asz_collector.projections.base import Projection
from asz_collector.projections.cost import Cost
from asz_collector.projections.failures import Failures
from asz_collector.projections.findings import Findings
from asz_collector.projections.labels import Labels
from asz_collector.projections.search import Search
from asz_collector.projections.sums import Totals
from asz_collector.projections.test_status import SessionTests
from asz_collector.projections.timings import Timings
from asz_collector.projections.titles import Titles
from asz_collector.projections.work import Work

PROJECTIONS: list[type[Projection]] = [
    Totals,
    Timings,
    Findings,
    Titles,
    Work,
    SessionTests,
    Labels,
    Failures,
    Cost,
    Search,
]
