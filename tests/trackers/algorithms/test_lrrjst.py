"""What is particular to `lrrjst`."""

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, Frame, State, create
from keepsight_trackers.algorithms.lrrjst.particles import Pose, diffused, origin, resampled
from keepsight_trackers.algorithms.lrrjst.sampling import Neighbourhood
from keepsight_trackers.algorithms.lrrjst.scoring import sparse_points, votes
from keepsight_trackers.algorithms.lrrjst.templates import PoseView, Templates
from keepsight_trackers.algorithms.lrrjst.tracker import Lrrjst, LrrjstParameters
from keepsight_trackers.evaluation.drawing import Scene, path

BOX = Box(130, 90, 50, 64)
POSE = Pose(BOX)
PICTURE = next(Scene([BOX]).frames())


def appearance(picture):
    frame = Frame.from_array(picture)
    return PoseView.of(frame, Neighbourhood(frame, POSE, 1.0), POSE, origin()[0])


def test_a_particle_shows_what_its_pose_shows():
    frame, particle = Frame.from_array(PICTURE), np.float32([0.2, -0.1, 0.1, 0.3, -0.05, 0])
    through_particle = Neighbourhood(frame, POSE, 1.0).greys(particle[np.newaxis])
    through_pose = Neighbourhood(frame, POSE.moved(particle), 1.0).greys(origin())
    assert np.corrcoef(through_particle.ravel(), through_pose.ravel())[0, 1] > 0.99


def test_resampling_copies_particles_in_proportion_to_their_weights():
    weights, random = np.float32([5, 0, 3, 2]), np.random.default_rng(0)
    assert np.bincount(resampled(np.arange(4), weights, 100, random)).tolist() == [50, 0, 30, 20]


def test_the_default_solver_singles_out_the_true_particle_and_so_does_the_vote():
    particles = diffused(origin(96), [0.05] * 6, BOX, np.random.default_rng(0))
    particles[37] = 0
    candidates = Neighbourhood(Frame.from_array(PICTURE), POSE, 1.0).patches(particles)
    positives, defaults = Templates(appearance(PICTURE)).positives, LrrjstParameters()
    similarity = (candidates * positives[:, :1]).sum(axis=2)
    earned = sparse_points(
        candidates, positives, similarity, defaults.sparsity, defaults.iterations
    )
    points = earned.sum(axis=0)
    assert points[37] == 16
    assert np.count_nonzero(points > 9) < 20
    assert votes(candidates, positives, np.ones(16, np.float32))[37] == 16 * 6


def test_a_patch_that_resembles_the_positives_earns_no_point_unless_it_codes_them():
    candidates = np.zeros((1, 9, 4), np.float32)
    candidates[0, :3] = (1, 0, 0, 0), (0.6, 0.8, 0, 0), (0.6, 0, 0.8, 0)
    positives = candidates[:, :1]
    earned = sparse_points(candidates, positives, candidates[..., 0], 0.1, 200)
    assert np.flatnonzero(earned).tolist() == [0]


def test_nothing_but_the_three_scores_finds_the_target(monkeypatch):
    def last_overlap():
        frames, tracker = scene.frames(), create("lrrjst")
        tracker.init(next(frames), scene.boxes[0])
        return [tracker.update(frame) for frame in frames][-1].box.iou(scene.boxes[-1])

    def equal_weights(self, around, particles, *_):
        return particles, np.full(len(particles), 1 / len(particles), np.float32)

    scene = Scene(path((60, 90, 50, 50), (140, 110, 50, 50), 15))
    assert last_overlap() > 0.8
    monkeypatch.setattr(Lrrjst, "_weigh", equal_weights)
    assert last_overlap() < 0.3


def test_only_the_clear_patches_are_learned():
    templates, covered = Templates(appearance(PICTURE)), PICTURE.copy()
    covered[122:] = 128
    before, seen = templates.positives.copy(), appearance(covered)
    occluded = templates.occluded(seen, 0.7)
    templates.learn(seen, occluded, 0.5)
    changed = (templates.positives != before).any(axis=(1, 2))
    assert not occluded[:4].any() and occluded[12:].all()
    assert changed.tolist() == (~occluded).tolist()


def test_a_share_of_covered_patches_is_partial_occlusion():
    scene = Scene(path((60, 90, 60, 60), (108, 90, 60, 60), 17), obstacles=[Box(135, 0, 60, 240)])
    frames, tracker = scene.frames(), create("lrrjst")
    tracker.init(next(frames), scene.boxes[0])
    results = [tracker.update(frame) for frame in frames]
    assert (results[0].state, results[-1].state) == (State.TRACKING, State.PARTIALLY_OCCLUDED)
    assert results[-1].box.iou(scene.boxes[-1]) > 0.7


def test_follows_a_rotation_without_learning():
    tracker = create("lrrjst", learning_rate=0.0)
    tracker.init(PICTURE, BOX)
    for degrees in range(1, 31):
        turn = cv2.getRotationMatrix2D(BOX.centre, degrees, 1)
        result = tracker.update(cv2.warpAffine(PICTURE, turn, (320, 240)))
    assert result.state is State.TRACKING
    assert result.box.iou(BOX) == pytest.approx(1, abs=0.15)
