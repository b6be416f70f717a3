"""`fairlead dashboard`."""

import signal
import threading
import webbrowser
from contextlib import closing, suppress

from scheduler.cli.client.errors import CommandError, cause_of
from scheduler.cli.client.relay import Relay
from scheduler.cli.client.session import Finder, Session
from scheduler.config.problems import printable


def serve_dashboard(finder: Finder, port: int, open_browser: bool) -> None:
    with closing(Session(finder)) as session:
        leader = session.call(lambda link: link.status() and link.endpoint.name)
    try:
        relay = Relay(finder, port)
    except OSError as error:
        raise CommandError(f"Cannot listen on 127.0.0.1:{port}: {cause_of(error)}.") from None
    url = f"http://127.0.0.1:{relay.server_port}/"
    with relay, suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        print(printable(f"The dashboard is at {url} until Ctrl-C, from {leader}."), flush=True)
        if open_browser:
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        relay.serve_forever()
