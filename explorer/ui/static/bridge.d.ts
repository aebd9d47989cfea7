// The types of bridge.js, for the Lab extension.

export type Receive = (content: object, buffers: Uint8Array[]) => void;

export interface Heard {
  name?: string;
  changes?: { frame?: { link?: { file: string; view: string } } };
  message?: { purpose?: string; code?: string };
}

export function loadedVersions(): string[];
export const loadBokeh: Receive;
export function mount(
  element: HTMLElement,
  send: (content: object) => void,
  hear: (heard: Heard) => boolean,
): { receive: Receive; remove(): void };
