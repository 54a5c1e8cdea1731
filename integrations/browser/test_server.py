"""The server answers only its own pages, and serves only what it was given."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from conftest import dwellbench, settle

FLEET = ["clean", "--devices", "2", "--duration", "1h"]


def status(server, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(server.url).netloc)
    connection.request("GET" if body is None else "POST", path, body, headers)
    return connection.getresponse().status


def test_other_hosts_origins_and_files_are_refused(serve, export):
    server = serve("explore", export)
    assert server.url.startswith("http://127.0.0.1:")
    assert status(server, "/") == status(server, "/", Host="localhost:9000") == 200
    assert status(server, "/", Host="plant.example") == 403
    assert status(server, "/api/about", "{}", Origin=server.url.rstrip("/")) == 200
    for origin in ["http://plant.example", "http://127.0.0.1:1", "null"]:
        assert status(server, "/api/about", "{}", Origin=origin) == 403
    for path in ["/plant.csv", "/vendor/../../plant.csv", "/api/about"]:
        assert status(server, path) == 404
    assert status(server, "/api/costs", json.dumps({"flags": [["pipeline", "factory"]]})) == 400
    assert status(server, "/api/costs", " " * 70_000) == 413


def test_beyond_loopback_it_needs_a_token():
    dwellbench("explore", *FLEET, "--listen", "0.0.0.0:0", statuses=[2])
    dwellbench("run", *FLEET, "--live=0.0.0.0:0", statuses=[2])


def test_with_a_token_nothing_is_served_without_it(browser, serve):
    server = serve("explore", *FLEET, DWELLBENCH_TOKEN="open:sesame")
    assert status(server, "/") == status(server, "/api/about", "{}") == 401
    assert status(server, "/", Authorization="Bearer open") == 401
    assert status(server, "/", Authorization="Bearer open:sesame") == 200
    page = browser.new_page(http_credentials={"username": "me", "password": "open:sesame"})
    page.goto(server.url)
    settle(page)
    page.close()
