# Converts windows that a variable's validation has checked with problems.tftpl.

locals {
  # The names in the IANA time zone database, in their own letter case.
  time_zones = { for zone in regexall("\\S+", file("${path.module}/time_zones.txt")) : lower(zone) => zone }

  # "mon-fri" is [0, 4] and "sat" is [5].
  day_spans = {
    for name, window in var.windows : name => [
      for span in split(",", lower(join(",", window.days))) :
      [for day in split("-", span) : index(["mo", "tu", "we", "th", "fr", "sa", "su"], substr(trimspace(day), 0, 2))]
    ]
  }

  windows = {
    for name, window in var.windows : name => merge(
      {
        time_zone = local.time_zones[replace(lower(trimspace(window.time_zone)), " ", "_")]
        days = distinct(flatten([
          for span in local.day_spans[name] :
          [for step in range((reverse(span)[0] - span[0] + 7) % 7 + 1) : (span[0] + step) % 7]
        ]))
      },
      {
        for field in ["start", "end"] :
        "${field}_minute" => regex("[0-9]+", window[field]) % 24 * 60 + try(regex("[:.]([0-9]+)", window[field])[0], 0)
      },
      {
        for field in ["dates", "except_dates"] :
        field => sort(distinct([for date in window[field] : format("%d-%02d-%02d", regex("([0-9]+).([0-9]+).([0-9]+)", date)...)]))
      },
    )
  }
}
