"""The order in which a camera's targets take a frame: predict, look, resolve and match, learn."""

from keepsight_trackers.algorithm import Sighting
from keepsight_trackers.result import State
from keepsight_trackers.tracks.association import Batch, Place
from keepsight_trackers.tracks.conflicts import Conflicts
from keepsight_trackers.tracks.matcher import Matcher
from keepsight_trackers.tracks.target import Step, Target


def track(
    targets: dict[str, Target],
    conflicts: Conflicts,
    matcher: Matcher,
    step: Step,
    batch: Batch | None,
) -> int:
    """Nothing is learned until a sighting is known to stand. Returns as `Matcher.apply` does."""
    for target in targets.values():
        target.support.advance(step.camera, step.elapsed)
    predicted = {key: target.predict(step) for key, target in targets.items()}
    occupied = {key: box for key, box in predicted.items() if not targets[key].result.occluded}
    sightings = {
        key: target.look(step, conflicts.rivals(key, occupied)) for key, target in targets.items()
    }
    claims = {
        key: targets[key].claim(sighting)
        for key, sighting in sightings.items()
        if sighting.state.seen or sighting.doubtful
    }
    for key in conflicts.losers(claims):
        sightings[key] = targets[key].overruled()
    if batch is None:
        _learn(targets, sightings, step)
        return 0
    places = {
        key: Place(targets[key], sighting.box, targets[key].hidden_for(sighting, step))
        for key, sighting in sightings.items()
    }
    matches = matcher.match(batch, places)
    for key in filter(matches.overrules, targets):
        sightings[key] = sightings[key]._replace(learn=None)
    _learn(targets, sightings, step)
    return matcher.apply(batch, matches, targets)


def match_afterward(targets: dict[str, Target], matcher: Matcher, batch: Batch) -> int:
    """Takes a batch whose frame has already been tracked."""
    places = {
        key: Place(target, *target.recall(batch.step, batch.late))
        for key, target in targets.items()
        if target.result.state is not State.ENDED
    }
    return matcher.apply(batch, matcher.match(batch, places), targets)


def _learn(targets: dict[str, Target], sightings: dict[str, Sighting], step: Step) -> None:
    for key, target in targets.items():
        target.accept(sightings[key], step)
