"""The cluster's name server. Spark needs it to find the API server, and its driver's service."""

import socketserver
import struct
import threading

HEADER_BYTES = 12
ADDRESS_QUERY = b"\0\1\0\1"
FOUND, NO_SUCH_NAME = 0x8180, 0x8183
# Points at the question's name, and may be kept for a second.
ANSWER = b"\xc0\x0c" + ADDRESS_QUERY + struct.pack("!IH", 1, 4)


def serve(address, find_service):
    """Answers for SERVICE.NAMESPACE.svc with `find_service(namespace, service)`, if it has one."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, channel = self.request
            channel.sendto(reply(query, find_service), self.client_address)

    server = socketserver.ThreadingUDPServer((address, 53), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def reply(query, find_service):
    labels, at = [], HEADER_BYTES
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode())
        at += 1 + length
    question = query[HEADER_BYTES : at + 1 + len(ADDRESS_QUERY)]
    is_service = labels[2:] in (["svc"], ["svc", "cluster", "local"])
    address = is_service and find_service(labels[1], labels[0])
    answers = []
    if address and question.endswith(ADDRESS_QUERY):
        answers.append(ANSWER + bytes(map(int, address.split("."))))
    header = struct.pack("!5H", FOUND if address else NO_SUCH_NAME, 1, len(answers), 0, 0)
    return b"".join([query[:2], header, question, *answers])
