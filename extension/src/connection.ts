// A websocket to the one process that serves every tab, which jupyter-server-proxy starts on the first request.
// explorer/hosts/tab.py is the other end.
import { URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";
import type { Receive } from "../../explorer/ui/static/bridge.js";
import type { FromBridge, ToTab } from "../../explorer/ui/static/messages.js";

const NEWLINE = 10;

export class Connection {
  onReceive: Receive = () => {};
  /** Jupyter closes the socket in good order when the process stops. Otherwise the way to it is cut. */
  onLost: (isCut: boolean) => void = () => {};

  private readonly socket: WebSocket;
  private readonly unsent: string[] = [];
  private pieces: Uint8Array[] = [];

  constructor() {
    const { wsUrl, token, appendToken } = ServerConnection.makeSettings();
    const query = appendToken && token ? `?${new URLSearchParams({ token })}` : "";
    this.socket = new WebSocket(URLExt.join(wsUrl, "h5nc", "tab") + query);
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.flush();
    this.socket.onmessage = ({ data }) => this.take(new Uint8Array(data));
    this.socket.onclose = ({ wasClean }) => this.onLost(!wasClean);
  }

  send(content: ToTab): void {
    this.unsent.push(JSON.stringify(content));
    this.flush();
  }

  close(): void {
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
  }

  private flush(): void {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    for (const text of this.unsent.splice(0)) this.socket.send(text);
  }

  private take(piece: Uint8Array): void {
    this.pieces.push(piece.subarray(1));
    if (piece[0]) return;
    const packet = joined(this.pieces.splice(0));
    let at = packet.indexOf(NEWLINE) + 1;
    const [content, sizes]: [FromBridge, number[]] = JSON.parse(new TextDecoder().decode(packet.subarray(0, at)));
    const buffers = sizes.map((size) => {
      at += size;
      return packet.subarray(at - size, at);
    });
    this.onReceive(content, buffers);
  }
}

function joined(pieces: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return whole;
}
