SET VARIABLE m = DATE 'YYYY-MM-01';
-- Headline, comparison, rates, checks, factors and restatements
FROM month_figures WHERE month = getvariable('m');
FROM checks WHERE month = getvariable('m');
FROM factors WHERE month = getvariable('m');
FROM revisions WHERE month = getvariable('m');
-- Ledger, by line, cluster and day
SELECT line, cluster, day, sum(kwh), sum(co2e_kg) FROM site_ledger
WHERE date_trunc('month', day) = getvariable('m') GROUP BY GROUPING SETS (line, cluster, day);
-- By partition and account
SELECT cluster, partition, account, sum(it_kwh), sum(facility_kwh), sum(co2e_kg) FROM daily_usage
WHERE date_trunc('month', day) = getvariable('m') GROUP BY GROUPING SETS ((cluster, partition), account);
-- Utilisation
SELECT cluster, sum(allocated_cpu_hours), sum(idle_cpu_hours), sum(down_cpu_hours) FROM partition_days
WHERE partition IS NULL AND date_trunc('month', day) = getvariable('m') GROUP BY ALL;
-- Waste, by heading and by rule
SELECT waste_heading, sum(runs), sum(it_kwh), sum(avoidable_kwh) FROM daily_waste
WHERE date_trunc('month', day) = getvariable('m') GROUP BY ALL;
SELECT tag, sum(runs), sum(cpu_hours), sum(it_kwh) FROM daily_findings
WHERE date_trunc('month', day) = getvariable('m') GROUP BY ALL;
-- Data quality
SELECT basis, sum(runs), sum(cpu_hours), sum(it_kwh) FROM daily_energy
WHERE date_trunc('month', day) = getvariable('m') GROUP BY ALL;
