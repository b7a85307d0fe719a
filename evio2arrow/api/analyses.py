"""A dataset's channels, coincidences and exports."""

from evio2arrow.api.tables import Tables


class Analyses(Tables):
    pass
