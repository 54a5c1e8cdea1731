"""Microsoft's own Python clients against the stand-in, to show that it speaks their protocol."""

import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from azure.kusto.data import ClientRequestProperties, KustoClient, KustoConnectionStringBuilder
from azure.kusto.data.data_format import DataFormat
from azure.kusto.data.exceptions import KustoApiError, KustoMultiApiError, KustoServiceError
from azure.kusto.ingest import IngestionProperties, KustoStreamingIngestClient

from stand_in import DATABASE, Database, serving

MAPPING = [
    {"Column": "device_id", "Properties": {"Path": "$.meta.device"}},
    {"Column": "at", "Properties": {"Path": "$.ms", "Transform": "DateTimeFromUnixMilliseconds"}},
    {"Column": "value", "Properties": {"Path": "$['the value']"}},
]
MESSAGES = [
    {"meta": {"device": "a"}, "ms": 1500, "the value": 2.5},
    {"meta": {"device": "b"}, "ms": 2500, "the value": "broken"},
]


@pytest.fixture
def database():
    return Database(token="s3cret")


@pytest.fixture
def connection(database, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(database) as port:
        url = f"http://127.0.0.1:{port}"
        yield KustoConnectionStringBuilder.with_aad_user_token_authentication(url, "s3cret")


@pytest.fixture
def client(connection):
    with KustoClient(connection) as client:
        for command in [
            ".create table Readings (device_id: string, at: datetime, value: real)",
            f".create table Readings ingestion json mapping 'Nested' '{json.dumps(MAPPING)}'",
            ".alter table Readings policy streamingingestion enable",
        ]:
            client.execute_mgmt(DATABASE, command)
        yield client


def stream(connection, mapping="Nested"):
    """The client compresses what it sends."""
    into = IngestionProperties(
        DATABASE, "Readings", DataFormat.JSON, ingestion_mapping_reference=mapping
    )
    with KustoStreamingIngestClient(connection) as ingestor:
        ingestor.ingest_from_stream(io.StringIO("\n".join(map(json.dumps, MESSAGES))), into)


def ask(client, query, parameters=None, **options):
    properties = ClientRequestProperties()
    for name, value in options.items():
        properties.set_option(name, value)
    for name, value in (parameters or {}).items():
        properties.set_parameter(name, value)
    result = client.execute_query(DATABASE, query, properties).primary_results[0]
    return [row.to_list() for row in result]


def test_streamed_rows_come_back_mapped_and_typed(client, connection):
    stream(connection)
    epoch = datetime.fromtimestamp(0, UTC)
    assert ask(client, "Readings | sort by device_id asc") == [
        ["a", epoch + timedelta(seconds=1.5), 2.5],
        ["b", epoch + timedelta(seconds=2.5), None],
    ]


def test_a_declared_parameter_is_bound_and_must_be_given(client, connection):
    stream(connection)
    query = "declare query_parameters(now:datetime); Readings | where at > now | project device_id"
    assert ask(client, query, {"now": "datetime(1970-01-01T00:00:02Z)"}) == [["b"]]
    with pytest.raises(KustoApiError, match="not given"):
        ask(client, query)


@pytest.mark.parametrize(("mapping", "said"), [(None, "is required"), ("Other", "not be found")])
def test_json_needs_a_mapping_of_the_table(client, connection, mapping, said):
    with pytest.raises(KustoApiError, match=said):
        stream(connection, mapping)
    assert ask(client, "Readings") == []


def test_the_client_recognises_that_streaming_is_off(client, connection, database):
    database.has_streaming = False
    with pytest.raises(KustoServiceError, match="enable streaming ingestion"):
        stream(connection)


def test_a_result_is_cut_unless_it_is_asked_for_whole(client, connection, database):
    stream(connection)
    database.most_rows = 1
    with pytest.raises(KustoMultiApiError) as raised:
        ask(client, "Readings")
    [error] = raised.value.get_api_errors()
    assert (error.code, error.permanent) == ("LimitsExceeded", False)
    assert len(ask(client, "Readings", notruncation=True)) == 2


def test_a_long_query_needs_servertimeout(client, database):
    database.query_time = timedelta(minutes=5)
    with pytest.raises(KustoApiError, match="timed out"):
        ask(client, "print 1")
    assert ask(client, "print 1", servertimeout=timedelta(minutes=6)) == [[1]]
