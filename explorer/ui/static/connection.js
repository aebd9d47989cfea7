// A page's websocket to the explorer's own server. explorer/hosts/tab.py is the other end.

/** @import { Receive } from "./bridge.js" */
/** @import { FromBridge, ToTab } from "./messages.js" */

const NEWLINE = 10;

export class Connection {
  /** @type {Receive} */
  onReceive = () => {};
  /**
   * Jupyter closes the socket in good order when the process stops. Otherwise the way to it is cut.
   * @type {(isCut: boolean) => void}
   */
  onLost = () => {};
  /** @type {string[]} */
  unsent = [];
  /** @type {Uint8Array[]} */
  pieces = [];

  /** @param {string} url */
  constructor(url) {
    this.socket = new WebSocket(url);
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.flush();
    this.socket.onmessage = ({ data }) => this.take(new Uint8Array(data));
    this.socket.onclose = ({ wasClean }) => this.onLost(!wasClean);
  }

  /** @param {ToTab} content */
  send(content) {
    this.unsent.push(JSON.stringify(content));
    this.flush();
  }

  close() {
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
  }

  flush() {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    for (const text of this.unsent.splice(0)) this.socket.send(text);
  }

  /** @param {Uint8Array} piece */
  take(piece) {
    this.pieces.push(piece.subarray(1));
    if (piece[0]) return;
    const packet = joined(this.pieces.splice(0));
    let at = packet.indexOf(NEWLINE) + 1;
    /** @type {[FromBridge, number[]]} */
    const [content, sizes] = JSON.parse(new TextDecoder().decode(packet.subarray(0, at)));
    const buffers = sizes.map((size) => {
      at += size;
      return packet.subarray(at - size, at);
    });
    this.onReceive(content, buffers);
  }
}

/** @param {Uint8Array[]} pieces */
function joined(pieces) {
  const whole = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return whole;
}
