"""The numbers that steer sentry's decisions. The fitted ones are in fitted.json.

Lengths are in sides of the target's box, rates are per second, and odds are log-odds. FIXED and
MOVING say which kind of camera a number is for.
"""

# The position filter
FILTER_SUPPORT, FILTER_FIRST_STEPS, FILTER_RATE = 0.9, 3, 0.25
CALM_SPREAD = 0.35  # Under this spread, it searches close to the prediction first.

# The network's pauses, in seconds, during which the filter stands in for it
LONGEST_PAUSE, COVERED_PAUSE, DOUBTFUL_PAUSE = 0.45, 0.15, 0.09
STEADY_VISIBILITY, STEADY_ODDS = 0.85, -1.5  # Under these, it counts as covered or as doubtful.
USUAL_PEAK, USUAL_PAUSE = 0.65, 0.55  # How long a peak of that height would last by itself.
SECONDS_PER_SIDE = 0.2  # A move by one side uses up as much of a pause as this much time.
LOOKS_PER_CORRECTION = 14.0  # Each second, for each IoU by which looks have corrected the filter.
ALARMING_CORRECTION = 0.25  # Before a fixed camera, this much asks for a look on every frame.
GUARDED_RISK = 0.06  # Or on at most this share of them, while another target overlaps this one.
FIRST_CORRECTION, CORRECTION_RATE = 0.8, 0.6
STEADY_PEAK, PEAK_PER_STEP, STEADY_STEP = 0.22, 0.8, 0.48  # Past these, a pause ends at once.
HIDDEN_PAUSE, URGENT_SECONDS = 0.09, 1.0  # Under a moving camera, a search starts with no pauses.
BEHIND_PAUSE, BEHIND_SHARE = 0.22, 0.6  # For a target with that share behind another one.

# Where the target is expected
LEAST_SPREAD, SPREAD_PER_MISS, SPREAD_PER_SECOND = 0.15, 2.5, 0.6
FIRST_MISS, MISS_RATE = 0.1, 0.1
CENTRE_PRIOR, CLOSE_SPREAD, FAR_SPREAD = 2.0, 0.4, 3.0
OFF_CENTRE, HOPELESS_ODDS = 0.55, -4.0  # A candidate this far off gets a second look.
WIDE_LOOK, WIDE_LOOK_ODDS = 1.7, -1.5  # Under these odds, a larger crop is tried at once.
HELD_REACH = 0.3  # How much of a predicted move a camera that follows the target cancels.
PLACE_COST, PLACE_SLACK, PLACE_SLACK_PER_SECOND = 1.8, 0.5, 0.7
MOST_COST_FIXED, MOST_COST_MOVING, COST_FADE_SECONDS = 3.0, 1.5, 4.0
COURSE_AGILITY_FIXED, COURSE_AGILITY_MOVING, COURSE_NOISE = 0.3, 0.7, 0.15
COURSE_SETTLING, COURSE_SECONDS, COURSE_INSIDE, OFF_COURSE = 0.4, 2.5, 0.3, 1.5

# The box's size: the share of a measured change that is believed, at 15 looks a second
SIZE_GAIN, ASPECT_GAIN = 0.7, 0.45
MOST_SIZE_TRUST = 1.4  # How many such looks one counts for after a long pause.
SIZED_COVERED, SIZED_UNCOVERED = 0.75, 0.98  # Visible shares between which sizing fades in.

# Memory
MEMORY_RATE, USUAL_ODDS_SECONDS = 0.6, 3.0
MOST_CHROMA, DETECTED_TEMPLATE_SHARE = 6.0, 0.3
TRUSTED_ODDS, CERTAIN_ODDS, CERTAIN = -3.0, -1.3, 0.6
COVERED, UNCOVERED = 0.5, 0.85  # Visible shares between which learning fades in.

# Losing the target
ODDS_SECONDS, LOST_ODDS_FIXED, LOST_ODDS_MOVING = 0.07, -2.0, -4.2
EXIT_SHARE = 0.75  # A target that is lost with less than this in the picture has left.

# States
SLOW_ODDS_SECONDS = 1.0
UNFLAG_FACTOR = 1.4  # How many times `flag_below` a flagged target needs to count as seen.
PARTIAL_BELOW, WHOLE_ABOVE, VISIBILITY_SECONDS = 0.86, 0.93, 0.15

# Finding it again
FOUND_ODDS_FIXED, FOUND_ODDS_MOVING, UNVERIFIED_ODDS = -0.3, -0.8, -1.8
ODDS_PER_LOG_SECOND, EXIT_ODDS, EXIT_SECONDS = 0.7, 2.6, 0.5
USUAL_ODDS_MARGIN = 0.3  # It is never asked for more than its usual odds, less these.
PROOF, MOST_PROOF_PER_LOOK = 3.0, 2.5
SWITCH_ODDS, SECOND_PEAK_HANDICAP = 1.0, 1.0  # By how much a rival must beat the track.
DOUBTFUL_ODDS, PATIENCE_FIXED = -1.2, 1.0  # When the search begins.
SEARCH_SPEED, NEAR_REACH, WIDEST_SEARCH = 6.0, 2.5, 16.0
ROUNDS_PER_LOOK_BACK = 3  # Once it is long gone, its last place gets one look in this many.
FOREGROUND_HINT = 0.3  # What movement adds to the likeness of a spot to the thumbnail.

# Other objects
SECOND_PEAK = 5.0  # How far under the first peak of the centre map a second one still counts.
APART_IOU = 0.35
TAKEN_ODDS, TAKEN_IOU = 4.0, 0.4  # What counts against a place where another target is.
BYSTANDER_ODDS, OCCLUDER_ODDS, BYSTANDER_SECONDS, HIDDEN_BYSTANDER_SECONDS = -3.0, -1.0, 0.7, 2.0
BYSTANDER_LOOK, BYSTANDER_PLACE, BYSTANDER_UNSEEN, BYSTANDER_MOST = 10.0, 1.5, -1.0, 4.0
CROSSING_IOU, CROSSING_VISIBILITY, CROSSING_SECONDS = 0.15, 0.7, 1.5
CROSSING_TRUST = 0.4  # The share of its usual rate at which anything learns during a crossing.
COURSE_SLACK = 0.3  # How far from its course the target may be after one.

# A target that stands still before a fixed camera
REST_SECONDS, REST_SHIFT, REST_CONFIDENCE = 0.5, 0.06, 0.97
LEFT_REST_IOU, LONGEST_VISIT = 0.3, 20.0
RELIT_CORRELATION, SAME_VIEW_CORRELATION = 0.97, 0.8  # The second needs the sightings to agree.

# Corrections
MOVED_IOU = 0.3
NUDGE_IOU, NUDGE_SECONDS, NUDGE_FILTER, SAME_OBJECT_COSINE = 0.4, 0.1, 2.0, 0.6
