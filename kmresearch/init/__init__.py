"""Initializers, one paper or family per module. `METHODS` maps each name to its function."""

from kmresearch.init.ainet import ainet
from kmresearch.init.aria import aria, aria_compress  # noqa: F401
from kmresearch.init.auto import auto
from kmresearch.init.base import Initializer
from kmresearch.init.bee_colony import bee_colony
from kmresearch.init.bradley_fayyad import bradley_fayyad, multi_sampling
from kmresearch.init.breathing import breathing
from kmresearch.init.cao import cao
from kmresearch.init.density import density
from kmresearch.init.dynamic import dynamic, dynamic_trace  # noqa: F401
from kmresearch.init.forgy import first, random, random_partition
from kmresearch.init.genetic import genetic
from kmresearch.init.global_kmeans_plusplus import global_kmeans_plusplus
from kmresearch.init.kmeans_parallel import kmeans_parallel
from kmresearch.init.kmeans_plusplus import kmeans_plusplus, kmeans_plusplus_classic
from kmresearch.init.leader import leader
from kmresearch.init.maximin import maximin
from kmresearch.init.mini_batch import mini_batch
from kmresearch.init.pnn_smoothing import pnn_smoothing
from kmresearch.init.random_swap import random_swap
from kmresearch.init.spatial import spatial, spatial_trace  # noqa: F401
from kmresearch.init.var_pca_part import pca_part, var_part

METHODS: dict[str, Initializer] = {
    "auto": auto,
    "first": first,
    "random": random,
    "random-partition": random_partition,
    "k-means++-classic": kmeans_plusplus_classic,
    "k-means++": kmeans_plusplus,
    "k-means||": kmeans_parallel,
    "maximin": maximin,
    "spatial": spatial,
    "aria": aria,
    "dynamic": dynamic,
    "var-part": var_part,
    "pca-part": pca_part,
    "leader": leader,
    "density": density,
    "cao": cao,
    "ainet": ainet,
    "mini-batch": mini_batch,
    "multi-sampling": multi_sampling,
    "bradley-fayyad": bradley_fayyad,
    "pnn-smoothing": pnn_smoothing,
    "global-k-means++": global_kmeans_plusplus,
    "random-swap": random_swap,
    "breathing": breathing,
    "genetic": genetic,
    "bee-colony": bee_colony,
}
