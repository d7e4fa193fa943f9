# data -> run records (data/results) -> notebooks -> figures. docs/pipeline.md explains it.
# Outputs are committed to git (cache: false). Records persist, since DVC would otherwise delete
# them before a run that may lack the data to make them again.
# tests/pipeline/test_stages.py checks that each stage's deps cover the modules that it imports.
stages:
  fetch:
    cmd: python -m pipeline.fetch
    deps: [data/raw, pipeline/fetch.py,
           pipeline/project.py, kmresearch/__init__.py, kmresearch/datasets,
           kmresearch/distributed, kmresearch/engine, kmresearch/estimator.py, kmresearch/export.py,
           kmresearch/init, kmresearch/kmeans.py, kmresearch/search, kmresearch/validation.py]
    outs: [data/results/missing: &persistent {cache: false, persist: true}]

  study:
    foreach: {spatial: spatial, bearing: spatial, aria: aria, dynamic: dynamic, cost: dynamic}
    do:
      cmd: python -m pipeline.studies.${key}
      deps: ["pipeline/studies/${key}.py", "pipeline/readings/${item}.py", data/results/missing,
             pipeline/distance_counts.py, pipeline/runs.py, pipeline/variants.py,
             kmresearch/experiment, kmresearch/metrics.py, kmresearch/scaling.py,
             pipeline/project.py, pipeline/records.py, kmresearch/__init__.py, kmresearch/datasets,
             kmresearch/distributed, kmresearch/engine, kmresearch/estimator.py, kmresearch/export.py,
             kmresearch/init, kmresearch/kmeans.py, kmresearch/search, kmresearch/validation.py]
      params: ["${key}"]
      outs: ["data/results/${key}.csv": *persistent]

  outliers:
    cmd: python -m pipeline.studies.outliers
    deps: [pipeline/studies/outliers.py, pipeline/readings/dynamic.py,
           pipeline/distance_counts.py, pipeline/runs.py, pipeline/variants.py,
           kmresearch/experiment, kmresearch/metrics.py, kmresearch/scaling.py,
           kmresearch/kmedoids.py, kmresearch/medoids,
           pipeline/project.py, pipeline/records.py, kmresearch/__init__.py, kmresearch/datasets,
           kmresearch/distributed, kmresearch/engine, kmresearch/estimator.py, kmresearch/export.py,
           kmresearch/init, kmresearch/kmeans.py, kmresearch/search, kmresearch/validation.py]
    params: [outliers]
    outs: [data/results/outliers.csv: *persistent]

  leaderboard:
    cmd: python -m pipeline.studies.leaderboard
    deps: [pipeline/studies/leaderboard.py, pipeline/mixtures.py, data/results/missing,
           kmresearch/experiment, kmresearch/metrics.py, kmresearch/scaling.py,
           pipeline/project.py, pipeline/records.py, kmresearch/__init__.py, kmresearch/datasets,
           kmresearch/distributed, kmresearch/engine, kmresearch/estimator.py, kmresearch/export.py,
           kmresearch/init, kmresearch/kmeans.py, kmresearch/search, kmresearch/validation.py]
    params: [leaderboard]
    outs: [data/results/leaderboard.csv: *persistent]

  ablation:
    cmd: python -m pipeline.ablation
    deps: [pipeline/ablation.py, data/results/missing,
           pipeline/project.py, pipeline/records.py, kmresearch/__init__.py, kmresearch/datasets,
           kmresearch/distributed, kmresearch/engine, kmresearch/estimator.py, kmresearch/export.py,
           kmresearch/init, kmresearch/kmeans.py, kmresearch/search, kmresearch/validation.py]
    params: [ablation]
    outs: [data/results/ablation.csv: *persistent]

  choosing_k:
    cmd: python -m pipeline.choosing_k
    deps: [pipeline/choosing_k.py, pipeline/mixtures.py, data/results/missing,
           kmresearch/selection, kmresearch/scaling.py, kmresearch/silhouette.py, kmresearch/medoids,
           pipeline/project.py, pipeline/records.py, kmresearch/__init__.py, kmresearch/datasets,
           kmresearch/distributed, kmresearch/engine, kmresearch/estimator.py, kmresearch/export.py,
           kmresearch/init, kmresearch/kmeans.py, kmresearch/search, kmresearch/validation.py]
    params: [choosing_k]
    outs:
      - data/results/choosing_k_labelled.csv: *persistent
      - data/results/choosing_k_generated.csv: *persistent

  verdicts:
    cmd: python -m pipeline.verdicts
    deps: [kmresearch, pipeline,
           data/results/spatial.csv, data/results/bearing.csv, data/results/aria.csv,
           data/results/dynamic.csv, data/results/outliers.csv, data/results/cost.csv]
    params: [verdicts]
    outs: [docs/verdicts.md: *persistent, data/results/verdicts.csv: *persistent]
    metrics: [data/results/metrics.json: *persistent]

  paper:
    foreach: [00_overview, 01_spatial, 02_aria, 03_dynamic, 04_tutorial]
    do:
      cmd: python -m pipeline.notebook.execute ${item}
      deps: ["notebooks/${item}.ipynb", kmresearch, pipeline,
             data/results/spatial.csv, data/results/bearing.csv, data/results/aria.csv,
             data/results/dynamic.csv, data/results/outliers.csv, data/results/cost.csv]
      params: ["notebook_${item}", verdicts]
      outs: ["figures/${item}": {cache: false}]

  notebook:
    foreach: [05_speed, 06_search, 07_leaderboard, 08_add_your_method, 09_choosing_k, 10_your_data]
    do:
      cmd: python -m pipeline.notebook.execute ${item}
      deps: ["notebooks/${item}.ipynb", kmresearch, pipeline,
             data/results/benchmarks, data/results/ablation.csv, data/results/leaderboard.csv,
             data/results/choosing_k_labelled.csv, data/results/choosing_k_generated.csv]
      params: ["notebook_${item}", leaderboard]
      outs: ["figures/${item}": {cache: false}]

  gallery:
    cmd: python -m pipeline.gallery
    deps: [kmresearch, pipeline, figures/00_overview, figures/01_spatial, figures/02_aria,
           figures/03_dynamic, figures/04_tutorial, figures/05_speed, figures/06_search,
           figures/07_leaderboard, figures/08_add_your_method, figures/09_choosing_k,
           figures/10_your_data]
    outs: [figures/README.md: *persistent]

metrics:
  - figures/01_spatial/metrics.json
  - figures/02_aria/metrics.json
  - figures/03_dynamic/metrics.json

plots:
  - data/results/verdicts.csv:
      template: bar_horizontal
      x: agreement_percent
      y: claim
      title: Readings that agree with the verdict, %
  - figures/00_overview/readings.png
  - figures/00_overview/three_starts.png
