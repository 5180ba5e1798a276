"""Decides, frame by frame, which candidate is the target and how much to learn from it."""

import math

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.appearance import Appearance
from keepsight_trackers.algorithms.sentry.bystanders import Bystanders
from keepsight_trackers.algorithms.sentry.candidates import Candidate, CandidateFinder
from keepsight_trackers.algorithms.sentry.classifier import HiddenCues, SeenCues, log_odds
from keepsight_trackers.algorithms.sentry.looks import Looks
from keepsight_trackers.algorithms.sentry.motion import Course, Expectation
from keepsight_trackers.algorithms.sentry.occlusion import OcclusionModel, Trust
from keepsight_trackers.algorithms.sentry.pace import Pace
from keepsight_trackers.algorithms.sentry.parameters import SentryParameters
from keepsight_trackers.algorithms.sentry.position import PositionFilter, Response
from keepsight_trackers.algorithms.sentry.rest import RestingPlace
from keepsight_trackers.algorithms.sentry.search import CandidateSearch
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.network.reading import Crop, Reading
from keepsight_trackers.result import State

_LONGEST_STEP = 0.3
_LEAST_INSIDE = 0.01
_ODDS_OF_NOTHING = -6.0


class Sentry(Algorithm[SentryParameters]):
    """The default: the most accurate, and it knows when it cannot see the target."""

    parameter_type = SentryParameters
    watches_camera = True
    detail = 40
    memory_bytes = 2**18

    def __init__(self, parameters: SentryParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        crop = Crop(frame, box)
        self._appearance = Appearance(crop, parameters.colour_weight)
        self._first_inside = max(box.share_inside(frame.bounds), _LEAST_INSIDE)
        self._start_at(frame, crop)

    def _start_at(self, frame: Frame, crop: Crop) -> None:
        self._filter, self._occlusion = PositionFilter(crop), OcclusionModel(self.parameters)
        self._expectation, self._rest = Expectation(crop.box), RestingPlace(frame, crop.box)
        self._bystanders, self._search = Bystanders(), CandidateSearch()
        self._reported, self._pace = crop.box, Pace()

    def update(self, frame: Frame, context: Context) -> Sighting:
        self._predict(frame, context)
        if resting := self._at_rest(frame, context):
            return resting
        following = self._occlusion.following
        response = self._respond(frame) if following else None
        if self._network_may_pause(response, context):
            return self._sighting(response.box if response else self._expectation.box)

        if response and not response.crop:
            response = self._filter.respond(Crop(frame, self._expectation.box))
        seconds = self._pace.look()
        best, rivals = self._looks(frame, context).take(response.crop if response else None)
        seen = self._choose(best, rivals, context, seconds)
        if seen is None:
            return self._hidden(frame, context, best)
        trust = self._occlusion.trust(seen, self._bystanders.crossing, seconds)
        box = self._sized(seen.box, trust)
        self._pace.compare(response, box)
        self._occlusion.report(self._confidence(seen, box, frame, context))

        def learn() -> None:
            if context.camera.still:
                self._bystanders.learn(seen, rivals, self._expectation.course.box)
            self._learn_place(frame, box, trust, jumped=seen is not best or not following)
            self._learn_look(seen, response, box, trust)

        return self._sighting(box)._replace(learn=learn)

    def correct(self, frame: Frame, box: Box) -> None:
        crop = Crop(frame, box)
        reading = Reading(crop, None, self._appearance.templates)
        course = self._expectation.course
        # A nudge teaches a little, since a detector is a few pixels off; a rescue teaches a lot.
        if self._occlusion.state.seen and box.iou(course.box) > tuning.NUDGE_IOU:
            self._appearance.learn(reading, box, reading.embedding(box), tuning.NUDGE_SECONDS)
            self._filter.learn(self._filter.respond(crop), crop.inward(box), tuning.NUDGE_FILTER)
            course.measure(box, 1.0, tuning.NUDGE_SECONDS)
            self._occlusion.confirm()
            self._rest, self._reported = RestingPlace(frame, box), box
        else:
            self._appearance.start_over(reading, box)
            self._start_at(frame, crop)

    def identity_odds(self, frame: Frame, box: Box) -> float:
        return self._appearance.odds_in(Crop(frame, box))

    def learn_identity(self, frame: Frame, box: Box) -> None:
        self._appearance.learn_detected(Crop(frame, box))

    def _predict(self, frame: Frame, context: Context) -> None:
        elapsed, occlusion = min(context.elapsed, _LONGEST_STEP), self._occlusion
        if context.unseen and occlusion.state.seen:
            # The group has overruled the last sighting, or the picture was blank.
            occlusion.following, occlusion.state = False, State.OCCLUDED
        moved = context.previous.iou(self._reported) < tuning.MOVED_IOU
        if moved and self._reported.share_inside(frame.bounds) > tuning.COURSE_INSIDE:
            # The caller has put the target elsewhere, so what was followed was another object.
            self._expectation, self._bystanders = Expectation(context.previous), Bystanders()
            self._appearance.forget_recent()
        status = occlusion.following, occlusion.unverified, self._bystanders.just_crossed
        self._expectation.advance(context, frame.bounds, elapsed, *status)
        self._bystanders.advance(context.camera, elapsed, self._expectation.box)
        self._search.advance(context.camera)
        self._pace.advance(elapsed)

    def _at_rest(self, frame: Frame, context: Context) -> Sighting | None:
        """A rest goes on until the pixels change, and can begin on the frame after a look."""
        possible = context.camera.still and not self._pace.pausing
        box = self._rest.unchanged(frame, context.elapsed) if possible else None
        if box is None:
            return None
        self._occlusion.confirm(tuning.REST_CONFIDENCE)
        self._expectation.course = Course(box)
        self._pace.end_pause()
        return self._sighting(box)

    def _respond(self, frame: Frame) -> Response:
        box, calm = self._expectation.box, self._expectation.spread < tuning.CALM_SPREAD
        near = self._filter.respond_nearby(frame, box) if calm and self._pace.may_pause else None
        return near or self._filter.respond(Crop(frame, box))

    def _network_may_pause(self, response: Response | None, context: Context) -> bool:
        if self._search.lead:
            return False
        if response is None:
            return self._pace.search_can_wait(self._expectation.box, context)
        longest = tuning.LONGEST_PAUSE
        if self._occlusion.odds < tuning.STEADY_ODDS:
            longest = tuning.DOUBTFUL_PAUSE
        elif self._bystanders.crossing or self._occlusion.visibility < tuning.STEADY_VISIBILITY:
            longest = tuning.COVERED_PAUSE
        return self._pace.filter_suffices(response, self._expectation.box, context, longest)

    def _looks(self, frame: Frame, context: Context) -> Looks:
        known = self._appearance, self._expectation, self.parameters, self._occlusion.following
        finder = CandidateFinder(frame, context, *known)
        return Looks(finder, self._occlusion, self._bystanders, self._search)

    def _choose(
        self, best: Candidate | None, rivals: list[Candidate], context: Context, seconds: float
    ) -> Candidate | None:
        """The candidate that is the target, if there is one."""
        occlusion = self._occlusion
        needed = occlusion.odds_to_be_followed(context)
        to_beat = max(needed, best.score + tuning.SWITCH_ODDS) if best else needed
        found = self._search.confirmed(rivals, to_beat, context.elapsed)
        if best and not found and occlusion.following:
            occlusion.follow(best, context, seconds)
            return best if occlusion.following else None
        if found := found or (best if best and best.score > needed else None):
            occlusion.resume(found, context)
        return found

    def _hidden(self, frame: Frame, context: Context, best: Candidate | None) -> Sighting:
        box = self._expectation.box
        inside = self._inside(frame, box)
        self._occlusion.exited |= inside < tuning.EXIT_SHARE
        if best and context.camera.still and best.odds < tuning.OCCLUDER_ODDS:
            self._bystanders.see(best)
        cues = HiddenCues(
            odds=max(best.odds, _ODDS_OF_NOTHING) if best else _ODDS_OF_NOTHING,
            agreement=best.box.iou(box) if best else 0.0,
            inside=inside,
            unseen=math.log1p(context.unseen),
        )
        self._occlusion.report(logistic(log_odds(cues)))
        return self._sighting(box)

    def _sized(self, box: Box, trust: Trust) -> Box:
        """The box, with its area and its shape each only a part of the way from the last ones."""
        last, gain = self._expectation.box, trust.size * self.parameters.resize
        growth = (box.side / last.side) ** (tuning.SIZE_GAIN * gain)
        widening = box.width / box.height * last.height / last.width
        widening **= tuning.ASPECT_GAIN * gain / 2
        return last.grown(growth * widening, growth / widening).centred_on(box.centre)

    def _confidence(self, seen: Candidate, box: Box, frame: Frame, context: Context) -> float:
        cues = SeenCues(
            odds=min(self._occlusion.odds, seen.odds),
            slow_odds=self._occlusion.slow_odds,
            overlap=seen.cues.overlap,
            first=seen.cues.first,
            inside=min(self._inside(frame, box), tuning.EXIT_SHARE),
            visibility=self._occlusion.visibility,
            fixed_camera=context.camera.still,
        )
        return logistic(log_odds(cues))

    def _sighting(self, box: Box) -> Sighting:
        self._reported, occlusion = box, self._occlusion
        return Sighting(box, occlusion.confidence, occlusion.state, occlusion.following)

    def _learn_place(self, frame: Frame, box: Box, trust: Trust, jumped: bool) -> None:
        self._expectation.learn(box, jumped, trust.identity, trust.seconds)
        clear = trust.identity > tuning.CERTAIN and self._occlusion.state is State.TRACKING
        self._rest.note(frame, box, clear, trust.seconds)

    def _learn_look(
        self, seen: Candidate, response: Response | None, box: Box, trust: Trust
    ) -> None:
        certain, adaptation = trust.identity * trust.seconds, self.parameters.adaptation
        self._occlusion.get_used_to(seen.odds, certain * self._occlusion.state.seen)
        self._appearance.learn(seen.reading, box, seen.embedding, adaptation * certain)
        if response and response.crop is seen.reading.crop:
            self._filter.learn(response, seen.reading.crop.inward(box), adaptation * trust.position)

    def _inside(self, frame: Frame, box: Box) -> float:
        """How much of the box is in the picture, against how much of the first box was."""
        return min(box.share_inside(frame.bounds) / self._first_inside, 1.0)
