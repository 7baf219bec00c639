import select
import tempfile
import time
from pathlib import Path

import pytest
import zmq

from firmware_bridge.keyed_socket import ClientKeys, EndpointError, KeyedClient, KeyedServer, KeyPair, ServerKeys

SERVER, FRIEND, STRANGER = (KeyPair.generate() for _ in range(3))


@pytest.fixture
def admitted():
    return {FRIEND.public}


@pytest.fixture
def server(admitted):
    listening = KeyedServer("tcp://127.0.0.1:*", ServerKeys(SERVER, admitted.__contains__), max_frame_bytes=1000)
    yield listening
    listening.close()


@pytest.fixture
def dial(server):
    clients = []

    def connect(own, server_key=SERVER.public):
        clients.append(KeyedClient(server.endpoint, ClientKeys(own, server_key)))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


def chatter(server, client, until=None, frame=b"hello"):
    """All that the server hears, from a client that keeps sending until the condition holds or it is heard."""
    heard, give_up = [], time.monotonic() + 60
    while not (until() if until else heard):
        assert time.monotonic() < give_up
        client.send(frame)
        client.receive()
        heard += server.receive(0.01)
    return heard


def test_a_paired_client_is_heard_under_its_proven_key_and_answered(server, dial):
    client = dial(FRIEND)
    caller, frame = chatter(server, client)[0]
    assert (caller.public_key, frame) == (FRIEND.public, b"hello")
    server.send(caller, b"welcome")
    assert client.receive(60) == [b"welcome"]


def test_a_frame_whose_signal_was_swallowed_is_still_told_of(server, dial):
    client = dial(FRIEND)
    caller, _ = chatter(server, client)[0]
    assert not client.has_frame()
    server.send(caller, b"welcome")
    while not client.has_frame():
        assert select.select([client], [], [], 60)[0]
    client.send(b"thanks")
    assert client.has_frame() and client.receive() == [b"welcome"] and not client.has_frame()


def test_an_unpaired_client_is_refused_and_gets_in_once_paired(server, dial, admitted):
    client = dial(STRANGER)
    assert chatter(server, client, lambda: client.trouble) == []
    assert "does not know our key" in client.trouble
    admitted.add(STRANGER.public)
    client.redial()
    assert chatter(server, client)[0][0].public_key == STRANGER.public


def test_a_client_does_not_talk_to_a_server_with_another_key(server, dial):
    client = dial(FRIEND, server_key=STRANGER.public)
    assert chatter(server, client, lambda: client.trouble) == []


def test_a_client_without_keys_is_not_heard(server):
    with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
        plain.linger = 0
        with plain.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hung_up:
            plain.connect(server.endpoint)
            plain.send(b"hello")
            assert hung_up.poll(60_000)
            plain.disable_monitor()
    assert server.receive(0.1) == []


def test_a_withdrawn_key_loses_its_open_connection(server, dial, admitted):
    client = dial(FRIEND)
    chatter(server, client)
    admitted.clear()
    client.send(b"again")
    assert [frame for _ in range(10) for frame in server.receive(0.02)] == []


def test_an_oversized_frame_is_never_delivered(server, dial):
    client = dial(FRIEND)
    chatter(server, client)
    client.send(bytes(5000))
    heard = []
    while b"after" not in heard:
        heard += [frame for _, frame in chatter(server, client, frame=b"after")]
    assert max(map(len, heard)) == 5


@pytest.mark.parametrize("end", [KeyedClient, KeyedServer])
def test_only_a_private_folder_may_go_without_keys(server, end):
    with tempfile.TemporaryDirectory() as folder:
        end(f"ipc://{folder}/link", None).close()
        Path(folder).chmod(0o755)
        for endpoint in (f"ipc://{folder}/link", f"ipc://{folder}/missing/link", server.endpoint):
            with pytest.raises(EndpointError, match="needs keys"):
                end(endpoint, None)


def test_a_taken_port_is_a_plain_error(server):
    with pytest.raises(EndpointError, match="already in use"):
        KeyedServer(server.endpoint, ServerKeys(SERVER, bool))
