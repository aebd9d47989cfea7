import { LabIcon } from "@jupyterlab/ui-components";

export const icon = new LabIcon({
  name: "h5nc:icon",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 22 22">
    <path class="jp-icon-selectable" fill="#3b6fb6" d="M2 2h5.4v5.4H2zM8.3 2h5.4v5.4H8.3zM2 8.3h5.4v5.4H2z"/>
    <path fill="#21a585" d="M14.6 2H20v5.4h-5.4zM8.3 8.3h5.4v5.4H8.3zM2 14.6h5.4V20H2z"/>
    <path fill="#9bcf3c" d="M14.6 8.3H20v5.4h-5.4zM8.3 14.6h5.4V20H8.3z"/>
    <path fill="#f2c318" d="M14.6 14.6H20V20h-5.4z"/>
  </svg>`,
});
