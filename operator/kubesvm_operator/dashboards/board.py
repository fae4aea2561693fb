"""What the dashboards share: their settings, variables and links to one another."""

from collections.abc import Sequence
from typing import TypeAlias

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

Panel: TypeAlias = Builder[model.Panel]

SOURCE = model.DataSourceRef("prometheus", "${datasource}")
_TAG = "kubesvm"


def uid(title: str) -> str:
    return f"kubesvm-{title.lower()}"


def variable(name: str, label: str, series: str, *, many: bool = False) -> dashboard.QueryVariable:
    """Offer the values that `label` has in `series`.

    Grafana escapes a value for a regular expression only if there may be `many`. A query must therefore
    match such a variable with `=~`, and any other with `=`.
    """
    choice = (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .allow_custom_value(False)
    )
    if many:
        choice.multi(True).include_all(True).all_value(".+")
        choice.current(model.VariableOption(text=["All"], value=["$__all"]))
    return choice


def board(
    title: str,
    variables: Sequence[dashboard.QueryVariable],
    panels: Sequence[Panel],
    *,
    pass_variables: bool = False,
) -> model.Dashboard:
    """Lay `panels` out in lines of 24 units. `pass_variables` carries the choices to the other dashboards."""
    others = dashboard.DashboardLink("kubesvm").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG])
    whole = (
        dashboard.Dashboard(f"kubesvm / {title}")
        .uid(uid(title))
        .tags([_TAG])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True).include_vars(pass_variables))
        .variables(
            [dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"), *variables]
        )
    )
    for number, panel in enumerate(panels, 1):
        panel.build().id_val, panel.build().datasource = number, SOURCE
        whole.with_panel(panel)
    return whole.build()
