"""The sums behind the totals, the dashboard and their drill-downs."""
