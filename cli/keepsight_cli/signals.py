"""How a long-running command is stopped."""

import signal


def treat_stop_signals_as_interrupts() -> None:
    """Being told to stop, or losing the terminal, is like Ctrl-C: the command cleans up."""
    for number in signal.Signals:
        # Under `nohup` the hang-up is ignored already, and must stay so.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
