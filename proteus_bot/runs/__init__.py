"""An agent under a lease: its execution, waiting, approvals, budgets, audit, and the hooks."""
