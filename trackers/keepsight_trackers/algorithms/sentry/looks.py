"""Chooses where the network looks on a frame: around the prediction and, in doubt, farther."""

from dataclasses import dataclass

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.bystanders import Bystanders
from keepsight_trackers.algorithms.sentry.candidates import Candidate, CandidateFinder, apart
from keepsight_trackers.algorithms.sentry.occlusion import OcclusionModel
from keepsight_trackers.algorithms.sentry.search import CandidateSearch
from keepsight_trackers.box import Box
from keepsight_trackers.parts.network.reading import Crop


@dataclass(slots=True)
class Looks:
    finder: CandidateFinder
    occlusion: OcclusionModel
    bystanders: Bystanders
    search: CandidateSearch

    def take(self, crop: Crop | None) -> tuple[Candidate | None, list[Candidate]]:
        """The best candidate near the prediction, if the network looked there, and its rivals."""
        search, searching = self.search, self.finder.parameters.search
        search.rounds += 1
        long_gone = not self.finder.following and self.finder.context.unseen > tuning.COURSE_SECONDS
        if searching and long_gone and (search.lead or search.rounds % tuning.ROUNDS_PER_LOOK_BACK):
            return None, self._farther(None)
        best, *rivals = self._nearby(crop or Crop(self.finder.frame, self.finder.expectation.box))
        return best, rivals + self._farther(best) if searching and not long_gone else rivals

    def _nearby(self, crop: Crop) -> list[Candidate]:
        found = self.finder.find(crop, self.finder.expectation.spread, pair=True)
        self.bystanders.claim(found)
        undisturbed = self.finder.following and not self.bystanders.crossing
        if found[-1].score > found[0].score + undisturbed * tuning.SECOND_PEAK_HANDICAP:
            found.reverse()
        if place := self._second_place(found[0]):
            again = self._at(place, tuning.CLOSE_SPREAD)
            margin = 0.0 if apart(again.box, found[0].box) else tuning.SWITCH_ODDS
            found[0] = again if again.score + margin > found[0].score else found[0]
        return found

    def _second_place(self, best: Candidate) -> Box | None:
        """Where to look again on this frame, if the first look leaves a doubt."""
        expected, context = self.finder.expectation.box, self.finder.context
        off_centre = best.box.distance(expected) > tuning.OFF_CENTRE * expected.side
        if off_centre and best.odds > tuning.HOPELESS_ODDS:
            return expected.centred_on(best.box.centre)  # A part of it may have been cut off.
        if best.odds > tuning.WIDE_LOOK_ODDS or context.camera.still or not self.finder.following:
            return None
        # A quick target may have left the crop, or waves may have been taken for a pan.
        around = expected.toward(context.previous, 1 / 2).grown(tuning.WIDE_LOOK)
        wide = self._at(around, tuning.FAR_SPREAD)
        promising = wide.odds > best.odds - tuning.SWITCH_ODDS and apart(wide.box, best.box)
        return expected.centred_on(wide.box.centre) if promising else None

    def _farther(self, best: Candidate | None) -> list[Candidate]:
        """At most one look: at a lead, at where the target's old course leads, or on a search."""
        course = self.finder.expectation.course.box
        crossed = self.finder.following and self.bystanders.just_crossed
        if self.search.lead:
            found = self._at(self.search.lead, tuning.CLOSE_SPREAD)
        elif best and crossed and apart(best.box, course):
            found = self._at(course, tuning.CLOSE_SPREAD)
        elif best is None or (self.search.rounds % 2 and self._search_is_due()):
            found = self._at(self.search.next_place(self.finder), tuning.FAR_SPREAD)
        else:
            return []
        return [found] if best is None or apart(found.box, best.box) else []

    def _search_is_due(self) -> bool:
        """Before a fixed camera, a target that has just been covered is still near its course."""
        context = self.finder.context
        doubted_for = max(self.finder.expectation.course.staleness, context.unseen)
        if context.camera.still and doubted_for < tuning.PATIENCE_FIXED:
            return False
        return not self.occlusion.state.seen or self.occlusion.odds < tuning.DOUBTFUL_ODDS

    def _at(self, place: Box, spread: float) -> Candidate:
        found = self.finder.find(Crop(self.finder.frame, place), spread)
        self.bystanders.claim(found)
        return found[0]
