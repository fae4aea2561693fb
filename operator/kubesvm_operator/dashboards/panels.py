"""The four kinds of panel. Graphs span the time range, and the others show its end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import barchart, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from kubesvm_operator.dashboards.board import SOURCE, uid

# Without it Grafana formats text that looks like a number: 2 workers would read "200%".
_AS_TEXT = [DynamicConfigValue("unit", "string")]


@dataclass(frozen=True)
class Column:
    """A query that fills a column of a table. Series that agree in the labels they share make one row."""

    name: str
    query: str
    unit: str = "none"


def number(title: str, query: str, label: str | None = None) -> stat.Panel:
    """Show the query's value, or else the text of its `label`."""
    (target,) = _targets([query])
    return (
        stat.Panel()
        .title(title)
        .span(4)
        .height(3)
        .with_target(target.instant().legend_format("{{" + label + "}}" if label else title))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(style.BigValueTextMode.NAME if label else style.BigValueTextMode.VALUE)
        .color_mode(style.BigValueColorMode.NONE)
        .graph_mode(style.BigValueGraphMode.NONE)
        .unit("locale")
    )


def graph(title: str, description: str, unit: str, queries: Mapping[str, str]) -> timeseries.Panel:
    """Draw `queries`, whose keys are their legends, against time."""
    targets = zip(queries, _targets(queries.values()), strict=True)
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .span(12)
        .height(8)
        .targets([target.range().legend_format(legend) for legend, target in targets])
        .unit(unit)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .legend(_legend())
        .tooltip(_tooltip())
    )


def bars(
    title: str, description: str, unit: str, queries: Mapping[str, str], *, axis: str, order: str
) -> barchart.Panel:
    """Draw a bar for each of the named `queries` at each value of the label `axis`.

    The label `order` holds the number by which they are sorted.
    """
    return (
        barchart.Panel()
        .title(title)
        .description(description)
        .span(12)
        .height(9)
        .targets([target.instant().format(PromQueryFormat.TABLE) for target in _targets(queries.values())])
        .transformations(_one_table({axis: axis}, list(queries), order))
        .x_field(axis)
        .unit(unit)
        .override_by_field_type("string", _AS_TEXT)
        .orientation(style.VizOrientation.VERTICAL)
        .x_tick_label_max_length(60)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .legend(_legend())
        .tooltip(_tooltip())
    )


def listing(
    title: str, description: str, labels: Mapping[str, str], columns: Sequence[Column], *, order: str
) -> table.Panel:
    """Tabulate `labels`, whose values are their headings, and then `columns`.

    The label `order` holds the number by which rows are sorted.
    """
    targets = _targets(column.query for column in columns)
    panel = (
        table.Panel()
        .title(title)
        .description(description)
        .span(24)
        .height(9)
        .targets([target.instant().format(PromQueryFormat.TABLE) for target in targets])
        .transformations(_one_table(labels, [column.name for column in columns], order))
        .override_by_field_type("string", _AS_TEXT)
    )
    for column in columns:
        panel.override_by_name(column.name, [DynamicConfigValue("unit", column.unit)])
    return panel


def job_listing(
    title: str, description: str, labels: Mapping[str, str], columns: Sequence[Column], *, order: str
) -> table.Panel:
    """A listing with a row for each job, whose name links to its dashboard."""
    url = (
        f"/d/{uid('Job')}?${{datasource:queryparam}}&${{__url_time_range}}"
        "&var-namespace=${__data.fields.Namespace:percentencode}&var-job=${__data.fields.Job:percentencode}"
    )
    headings = {"job_namespace": "Namespace", "svmjob": "Job", **labels}
    return listing(title, description, headings, columns, order=order).override_by_name(
        "Job", [DynamicConfigValue("links", [{"title": "Open the job", "url": url}])]
    )


def colour(name: str) -> list[DynamicConfigValue]:
    return [DynamicConfigValue("color", {"mode": "fixed", "fixedColor": name})]


def _targets(queries: Iterable[str]) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(letter).datasource(SOURCE).expr(query)
        for letter, query in zip(ascii_uppercase, queries, strict=False)
    ]


def _one_table(labels: Mapping[str, str], columns: Sequence[str], order: str) -> list[DataTransformerConfig]:
    """Join the queries' results, sort them, and keep only `labels` and `columns`, under their headings."""
    values = [f"Value #{letter}" for letter in ascii_uppercase[: len(columns)]]
    headings = {**labels, **dict(zip(values if len(columns) > 1 else ["Value"], columns, strict=True))}

    def convert(kind: str) -> DataTransformerConfig:
        conversion = {"targetField": order, "destinationType": kind}
        return DataTransformerConfig("convertFieldType", options={"conversions": [conversion]})

    return [
        DataTransformerConfig("merge", options={}),
        convert("number"),
        DataTransformerConfig("sortBy", options={"sort": [{"field": order}]}),
        convert("string"),
        DataTransformerConfig(
            "organize",
            options={
                "includeByName": dict.fromkeys(headings, True),
                "excludeByName": {},
                "indexByName": {field: place for place, field in enumerate(headings)},
                "renameByName": headings,
            },
        ),
    ]


def _legend() -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(style.LegendDisplayMode.LIST)
        .placement(style.LegendPlacement.BOTTOM)
    )


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.NONE)
