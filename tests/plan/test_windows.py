from tests.support.plan import at_caller


def maintenance(windows):
    plain = {"start": "00:00", "time_zone": "UTC"}
    return {"all": {"maintenance_windows": [plain | window for window in windows]}}


def test_a_window_is_read_as_people_type_it(planner):
    windows = {
        "night": {"start": " 22:00", "end": "7", "time_zone": "europe/berlin "},
        "weekend": {"days": ["Saturday", " SUN"]},
        "wrapped": {"days": ["fri - mon, Wed"], "start": "9.30", "time_zone": "America/New York"},
        "dated": {
            "dates": ["2028/2/29 ", "2027-11-09", "2027.11.9"],
            "except_dates": ["2027-01-08"],
        },
    }
    cases = maintenance(windows.values())
    planned = planner.values("scaler", cases, "local.settings.maintenance_windows")["all"]
    read = dict(zip(windows, planned, strict=True))
    dated = read.pop("dated")
    assert (dated["dates"], dated["except_dates"]) == (["2027-11-09", "2028-02-29"], ["2027-01-08"])
    assert {
        name: (window["days"], window["start_minute"], window["end_minute"], window["time_zone"])
        for name, window in read.items()
    } == {
        "night": ([0, 1, 2, 3, 4, 5, 6], 1320, 420, "Europe/Berlin"),
        "weekend": ([5, 6], 0, 0, "UTC"),
        "wrapped": ([4, 5, 6, 0, 2], 570, 0, "America/New_York"),
    }


def test_a_bad_window_names_its_field(planner):
    bad = {"days": ["funday"], "start": "10pm", "end": "24:30", "time_zone": "Europe/Berln"}
    windows = {f"{field} is ": {field: value} for field, value in bad.items()} | {
        'dates holds "2027-02-29"': {"dates": ["2027-02-29"]},
        'except_dates holds "11/12/2027"': {"except_dates": ["11/12/2027"]},
        "a Saturday, which its days leave out": {"dates": ["2027-11-27"], "days": ["mon-fri"]},
    }
    refusal = at_caller(planner.refusals("scaler", maintenance(windows.values()))["all"])
    for index, words in enumerate(windows):
        name = f"maintenance_windows[{index}]"
        assert any(name in line and words in line for line in refusal.splitlines())
