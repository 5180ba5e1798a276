"""A Kalman filter for a point that moves at a steady velocity."""

from keepsight_trackers.runtime.snapshot import Stateful


class ConstantVelocity(Stateful):
    """State (x, y, vx, vy). Both axes have the same noise, so they share one 2x2 covariance."""

    def __init__(self, position: tuple[float, float], noise: float, speed_noise: float) -> None:
        self.position = position
        self.velocity = (0.0, 0.0)
        self._covariance = (noise**2, 0.0, speed_noise**2)

    def shift(self, dx: float, dy: float) -> None:
        self.position = self.position[0] + dx, self.position[1] + dy

    def predict(self, elapsed: float, agility: float) -> tuple[float, float]:
        """Moves on by `elapsed` seconds; the velocity wanders by about `agility` in one second."""
        self.shift(self.velocity[0] * elapsed, self.velocity[1] * elapsed)
        pp, pv, vv = self._covariance
        added = agility**2 * elapsed
        self._covariance = (
            pp + elapsed * (2 * pv + elapsed * vv) + added * elapsed**2 / 3,
            pv + elapsed * vv + added * elapsed / 2,
            vv + added,
        )
        return self.position

    def measure(self, position: tuple[float, float], noise: float) -> None:
        pp, pv, vv = self._covariance
        gain, speed_gain = pp / (pp + noise**2), pv / (pp + noise**2)
        dx, dy = position[0] - self.position[0], position[1] - self.position[1]
        self.shift(gain * dx, gain * dy)
        self.velocity = self.velocity[0] + speed_gain * dx, self.velocity[1] + speed_gain * dy
        self._covariance = ((1 - gain) * pp, (1 - gain) * pv, vv - speed_gain * pv)
