// A websocket to the one process that serves every tab, which jupyter-server-proxy starts on the first request.
import { URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";
import { Connection } from "../../explorer/ui/static/connection.js";

export function connect(): Connection {
  const { wsUrl, token, appendToken } = ServerConnection.makeSettings();
  const query = appendToken && token ? `?${new URLSearchParams({ token })}` : "";
  return new Connection(URLExt.join(wsUrl, "h5nc", "tab") + query);
}
