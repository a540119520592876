EXTRA_DIST += bench/forecast/memory_series.py bench/forecast/promql_rules.py bench/forecast/score_forecast.py
