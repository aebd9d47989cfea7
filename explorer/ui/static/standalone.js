// Fills a page of the explorer's own server, with the file and the view that its address names.
import { addBokeh, mount } from "./bridge.js";
import { Connection } from "./connection.js";
import { connectionLost } from "./lost.js";
import { keptBeforeReload } from "./reloads.js";

const query = new URLSearchParams(location.search);
const connection = new Connection(new URL("ws", location.href).href.replace("http", "ws"));
connection.onLost = connectionLost;
connection.send({ file: query.get("file") ?? "", view: query.get("view") ?? "", kept: keptBeforeReload() });

// BokehJS comes after this script, so that the server opens the file while the browser runs it.
addEventListener("DOMContentLoaded", () => {
  addBokeh(Bokeh);
  const room = /** @type {HTMLElement} */ (document.getElementById("explorer"));
  connection.onReceive = mount(room, (content) => connection.send(content)).receive;
});
