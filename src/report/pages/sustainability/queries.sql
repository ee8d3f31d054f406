-- Headline, comparison, rates, checks, factors and restatements
FROM month_figures WHERE month BETWEEN MONTHS;
FROM checks WHERE month BETWEEN MONTHS;
FROM factors WHERE month BETWEEN MONTHS;
FROM revisions WHERE month BETWEEN MONTHS;
-- Ledger, by line, cluster and day
SELECT line, cluster, day, sum(kwh), sum(co2e_kg) FROM site_ledger
WHERE day BETWEEN DAYS GROUP BY GROUPING SETS (line, cluster, day);
-- By partition and account
SELECT cluster, partition, account, sum(it_kwh), sum(facility_kwh), sum(co2e_kg) FROM daily_usage
WHERE day BETWEEN DAYS GROUP BY GROUPING SETS ((cluster, partition), account);
-- Utilisation
SELECT cluster, sum(allocated_cpu_hours), sum(idle_cpu_hours), sum(down_cpu_hours) FROM partition_days
WHERE partition IS NULL AND day BETWEEN DAYS GROUP BY ALL;
-- Waste, by heading and by rule
SELECT waste_heading, sum(runs), sum(it_kwh), sum(avoidable_kwh) FROM daily_waste
WHERE day BETWEEN DAYS GROUP BY ALL;
SELECT tag, sum(runs), sum(cpu_hours), sum(it_kwh) FROM daily_findings
WHERE day BETWEEN DAYS GROUP BY ALL;
-- Data quality
SELECT basis, sum(runs), sum(cpu_hours), sum(it_kwh) FROM daily_energy
WHERE day BETWEEN DAYS GROUP BY ALL;
