"""The stack's API: `python -m redline_api`."""

from functools import partial

from redline.runtime.process import configure_process
from redline.runtime.service import log_as_json
from redline_api.app import create_app, listen, serve
from redline_lab.queue.tickets import open_queue, top_up
from redline_lab.server_settings import ServerSettings

configure_process()
log_as_json()
settings = ServerSettings()
database = settings.database()
database.migrate()
# Every interface of its container; Compose decides where the port is published.
app = create_app(database, settings.quota, partial(top_up, database, open_queue(settings)))
serve(app, listen("0.0.0.0", 8000))
