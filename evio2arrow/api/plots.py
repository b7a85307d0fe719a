"""A dataset's charts and report."""

from evio2arrow.api.tables import Tables


class Plots(Tables):
    pass
