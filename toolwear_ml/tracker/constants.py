"""Every number that the tracker does not learn from its training cutters."""

from dataclasses import dataclass
from statistics import NormalDist

COVERAGE = 0.9
Z_90 = NormalDist().inv_cdf(0.5 + COVERAGE / 2)


@dataclass(frozen=True)
class Constants:
    """Ages are in median training lives, and spreads are on the scale of `WearScale`."""

    # Wear
    root: float = 0.2
    root_offset: float = 0.2
    most_wear_limits: float = 3.0
    early_share_of_life: float = 1 / 3
    early_growth_power: float = 0.6

    # Age and conditions
    pace_prior_cuts: int = 5
    condition_margin: float = 0.5
    unfamiliar_spreads: float = 3.0
    most_categories: int = 20
    overtime_growth: float = 0.2
    unsensed_overtime: float = 0.25

    # Statistics
    smoothing_share_of_life: float = 0.03
    clip_spreads: float = 6.0
    silent_below: float = 0.02
    ruling_gains: tuple[float, float] = (0.7, 0.9)
    secondary_weight: float = 0.2

    # Members
    age_penalty_alone: float = 0.2
    age_penalty: float = 1.5
    bend_penalty: float = 1.5
    condition_penalties: tuple[float, ...] = (100, 1, 0.1, 0.01)
    signal_penalties: tuple[float, ...] = (0.01, 0.05)
    change_weight: float = 0.4
    ageing_weight: float = 0.7
    growth_share_of_life: float = 0.1
    growth_level_weight: float = 0.2
    kernel_scales: tuple[float, ...] = (0.1, 0.04, 0.06, 0.04, 0.1, 0.05, 0.05, 0.1, 0.01, 0.075)
    trees: int = 24

    # How much of the data is worked through, which bounds time and the model's size
    most_examples: int = 400
    most_kernel_examples: int = 160
    most_statistics: int = 48
    most_components: int = 32
    most_folds: int = 15
    calibration_folds: int = 6
    kernel_draws: int = 16

    # The sensors' share, as log odds
    sensor_odds: float = 0.5
    consensus_odds: float = 2.5
    full_consensus: float = 0.1
    odds_per_gain: float = 1.0

    # The interval, inspections and the forecast
    default_spread: float = 0.12
    calibration_margin: float = 0.02
    lead_spread: float = 0.4
    least_spread: float = 0.005
    overtime_spread: float = 0.12
    sudden_rise: float = 0.1
    stray_spreads: tuple[float, ...] = (0.05, 0.04, 0.04, 0.04, 0.3, 0.01)
    bend_length: float = 0.4
    rehearsed_inspections: tuple[int, ...] = (3, 6, 12)
    slowest_growth: float = 0.75
    horizon_lives: float = 3.0
    notice_share_of_life: float = 0.1


CONSTANTS = Constants()
