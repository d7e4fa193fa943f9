# Each section belongs to the stage or notebook of its name, and a change reruns only what depends on it.

# The reading under which each source's verdicts and metrics are reported. The names are the keys
# of READINGS in pipeline/readings/<source>.py.
verdicts: {spatial: default, aria: default, dynamic: default, tutorial: default}

# Studies. `reading_seeds` is for the other readings, and `draws` for the 2-D stand-in.
spatial: {seeds: 100, reading_seeds: 30, draws: 400, first_seed: 0}
bearing: {seeds: 10, first_seed: 0}
aria: {seeds: 100, reading_seeds: 40, first_seed: 0}
dynamic: {seeds: 2000, reading_seeds: 600, first_seed: 0}
outliers: {seeds: 150, first_seed: 0, count: 3, distances: [2, 4, 8, 16, 32]}
cost: {seeds: 20, first_seed: 0, factor: 4, base: {n: 200, k: 8, d: 32, t: 3}}
choosing_k: {first_seed: 100, tables: 10} # seeds below 24 served to design the recommendation
ablation:
  seeds: 5
  problems: # set: k
    {iris: 10, wine: 12, s4: 60, a3: 100, birch1: 100, avila: 12, letter: 26, heavy-tails: 16,
     fifty-blobs: 20, yes-or-no: 16, digits: 100}

leaderboard:
  seeds: 12
  # Factors on `seeds` for the baseline, for slow or deterministic methods, and for large sets.
  multipliers:
    - {factor: 5, methods: [k-means++]}
    - {factor: 0.25, methods: [aria, bee-colony, genetic, global-k-means++, random-swap]}
    - {factor: 0.2, methods: [cao, density, first, leader, pca-part, spatial, var-part]}
  large: {rows: 100000, factor: 0.25}
  papers: [iris-uci, wine, overlapping-blobs, five-gaussians, wilt, avila, letter, activity]
  franti: [s1, s2, s3, s4, a1, a2, a3, birch1, birch2, unbalance, dim32, d31, r15, aggregation]
  # One data set for each combination; see `generate_gaussian_mixture` in pipeline/mixtures.py.
  levels: {n: [1500], k: [8, 32], d: [2, 16], gap: [3, 8], sizes: [1, 20]}

# Notebooks. Each value replaces the one in the notebook's `parameters` cell.
# The prefix is needed because `dvc exp run -S` rejects a key that starts with a digit.
notebook_00_overview: {example: iris-uci}
notebook_01_spatial: {datasets: null, k: null, seeds: null, scaling: none, options: {rule: first, exempt_c1: false}}
notebook_02_aria: {datasets: null, k: null, seeds: null, scaling: none, options: {growth: rows, weighted: false}}
notebook_03_dynamic: {datasets: null, k: null, seeds: null, scaling: none, options: {limit: raised, shuffle: false}}
notebook_04_tutorial: {points: six-points, k: 3, starts: 30}
notebook_05_speed: {goal: 3, least: 1.5}
notebook_06_search: {k: 150, seed: 0}
notebook_07_leaderboard: {methods: null, datasets: null, baseline: k-means++, example: a3}
notebook_08_add_your_method: {seeds: 30}
notebook_09_choosing_k: {family: all at once, seed: 100}
notebook_10_your_data: {seed: 0}
