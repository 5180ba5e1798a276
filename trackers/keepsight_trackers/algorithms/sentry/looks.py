"""Chooses where the network looks on a frame: around the prediction and, in doubt, farther."""

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.bystanders import Bystanders
from keepsight_trackers.algorithms.sentry.candidates import Candidate, CandidateFinder
from keepsight_trackers.algorithms.sentry.occlusion import OcclusionModel
from keepsight_trackers.algorithms.sentry.search import CandidateSearch
from keepsight_trackers.box import Box
from keepsight_trackers.parts.network.reading import Crop

_ROUNDS_PER_LOOK_BACK = 3
"""Once the target is long gone, the place where it was gets one look in this many."""


def look_nearby(
    finder: CandidateFinder, crop: Crop | None, bystanders: Bystanders, search: CandidateSearch
) -> list[Candidate]:
    """The best candidate around the expected box, and then the other one there, if any."""
    expected, following = finder.expectation.box, finder.following
    if not following and _looks_elsewhere(finder, search):
        return []
    found = finder.find(crop or Crop(finder.frame, expected), finder.expectation.spread, pair=True)
    bystanders.claim(found)
    handicap = tuning.SECOND_PEAK_HANDICAP * (following and not bystanders.crossing)
    if found[-1].score > found[0].score + handicap:
        found.reverse()
    if place := _second_place(finder, found[0]):
        again = finder.find(Crop(finder.frame, place), tuning.CLOSE_SPREAD)
        bystanders.claim(again)
        margin = 0.0 if _apart(again[0].box, found[0].box) else tuning.SWITCH_ODDS
        found[0] = again[0] if again[0].score + margin > found[0].score else found[0]
    return found


def _second_place(finder: CandidateFinder, best: Candidate) -> Box | None:
    """Where to look again on this frame, if the first look leaves a doubt."""
    expected, context = finder.expectation.box, finder.context
    off_centre = best.box.distance(expected) > tuning.OFF_CENTRE * expected.side
    if off_centre and best.odds > tuning.HOPELESS_ODDS:
        return expected.centred_on(best.box.centre)  # A part of it may have been cut off.
    if best.odds > tuning.WIDE_LOOK_ODDS or not finder.following or context.camera.still:
        return None
    # A quick target may have left the crop, or waves may have been taken for a pan.
    around = expected.toward(context.previous, 1 / 2).grown(tuning.WIDE_LOOK)
    (wide,) = finder.find(Crop(finder.frame, around), tuning.FAR_SPREAD)
    promising = wide.odds > best.odds - tuning.SWITCH_ODDS and _apart(wide.box, best.box)
    return expected.centred_on(wide.box.centre) if promising else None


def look_farther(
    finder: CandidateFinder,
    best: Candidate | None,
    occlusion: OcclusionModel,
    bystanders: Bystanders,
    search: CandidateSearch,
) -> list[Candidate]:
    """At most one look: at a lead, at where the target's old course leads, or on a search."""
    course = finder.expectation.course.box
    long_gone = best is None and finder.context.unseen > tuning.COURSE_SECONDS
    if not finder.parameters.search:
        return []
    if search.lead:
        place, spread = search.lead, tuning.CLOSE_SPREAD
    elif best and finder.following and bystanders.just_crossed and _apart(best.box, course):
        place, spread = course, tuning.CLOSE_SPREAD
    elif long_gone or (search.rounds % 2 and _search_is_due(finder, occlusion)):
        place, spread = search.next_place(finder), tuning.FAR_SPREAD
    else:
        return []
    found = finder.find(Crop(finder.frame, place), spread)
    bystanders.claim(found)
    return [each for each in found if best is None or _apart(each.box, best.box)]


def _looks_elsewhere(finder: CandidateFinder, search: CandidateSearch) -> bool:
    """For a hidden target, the expected place takes turns with the search."""
    long_gone = finder.context.unseen > tuning.COURSE_SECONDS and finder.parameters.search
    return long_gone and bool(search.lead or search.rounds % _ROUNDS_PER_LOOK_BACK)


def _search_is_due(finder: CandidateFinder, occlusion: OcclusionModel) -> bool:
    """Before a fixed camera, a target that has just been covered is still near its course."""
    context = finder.context
    doubted_for = max(finder.expectation.course.staleness, context.unseen)
    if context.camera.still and doubted_for < tuning.PATIENCE_FIXED:
        return False
    if not finder.following:
        return context.unseen < tuning.COURSE_SECONDS
    return not occlusion.state.seen or occlusion.odds < tuning.DOUBTFUL_ODDS


def _apart(box: Box, other: Box) -> bool:
    return box.iou(other) < tuning.APART_IOU
