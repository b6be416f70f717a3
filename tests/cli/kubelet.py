"""Stands in for a kubelet's end of a port-forward, behind the real API server."""

import asyncio
import socket
import ssl
import threading

from aiohttp import web

from scheduler.sandbox import objects

NODE = "forwarding"


class Kubelet:
    """Each frame starts with its channel, 0 for data and 1 for errors, and each channel with the
    port's number."""

    def __init__(self, plane):
        self.forwards = []
        # Only these are dialled.
        self.open_ports = set()
        listener = socket.create_server(("127.0.0.1", 0))
        node = objects.node(NODE)
        node["status"] |= {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.getsockname()[1]}},
        }
        plane.api.create("/api/v1/nodes", node)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(plane.ca_file, plane.directory / "serving.key")
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        serving = self._serve(listener, tls)
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[serving])
        self._thread.start()

    def close(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener, tls):
        app = web.Application()
        app.router.add_get("/portForward/{namespace}/{pod}", self._forward)
        runner = web.AppRunner(app, shutdown_timeout=1)
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=tls).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _forward(self, request):
        port = int(request.query["port"])
        self.forwards.append((request.match_info["pod"], port))
        stream = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await stream.prepare(request)
        for channel in (b"\0", b"\1"):
            await stream.send_bytes(channel + port.to_bytes(2, "little"))
        if port not in self.open_ports:
            await stream.send_bytes(b"\1nothing listens in the pod")
            await stream.receive()
            return stream
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def send_back():
            while data := await reader.read(1000):
                await stream.send_bytes(b"\0" + data)
            request.transport.abort()

        sending = asyncio.create_task(send_back())
        async for frame in stream:
            writer.write(frame.data[1:])
        sending.cancel()
        writer.close()
        return stream
