// A websocket to the one process that serves every tab, which jupyter-server-proxy starts on the first request.
import { URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";
import { Connection } from "../../explorer/ui/static/connection.js";

/** A file that is named here opens while Lab lays out its tab, before the page can send anything. */
export function connect(file = ""): Connection {
  const { wsUrl, token, appendToken } = ServerConnection.makeSettings();
  const query = new URLSearchParams({ ...(file && { file }), ...(appendToken && token && { token }) });
  return new Connection(`${URLExt.join(wsUrl, "h5nc", "tab")}?${query}`);
}
