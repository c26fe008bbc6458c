"""`deltaprop playground`."""

import logging
import webbrowser

from deltaprop.cli.application import say
from deltaprop.inspection.playground import server
from deltaprop.inspection.playground.warming import warm_up
from deltaprop.io.models import save


def run(port: int, browser: bool) -> None:
    listening = server.listen(port, save)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # several tabs may wait their turn
    warm_up()
    address = f"http://{server.HOST}:{listening.effective_port}/"
    print(address, flush=True)
    say("The playground is at that address. Press Ctrl-C to stop it.")
    if browser:
        webbrowser.open(address)
    listening.run()
