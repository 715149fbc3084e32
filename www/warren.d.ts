// The page's JavaScript API. docs/embedding.md shows it in use.

export interface Warren {
  /** Runs a scenario from its start. Throws, and changes nothing, if the text has mistakes. */
  load(text: string): void;
  /** Publishes now, in the default vhost. The default exchange is "". */
  publish(exchange: string, key: string, body?: string, options?: PublishOptions): void;
  /** Does one line of the scenario language now, such as "worker: ack". */
  act(line: string): void;
  /** Moves the clock on at once, and shows all that has then happened. Throws after 30 s of computing. */
  advance(ms: number): void;
  play(): void;
  pause(): void;
  /** What the picture shows. */
  snapshot(): Snapshot;
  /** What has happened since the last call or `load`, oldest first: the latest 10,000 at most. */
  events(): WarrenEvent[];
  /** The scenario with everything done since it was loaded. Loading it replays all of that. */
  text(): string;
  /** Runs a scenario to its end, unseen, and gives every event and frame as `warren run --trace` prints them. */
  trace(text: string): string;
}

export interface PublishOptions {
  headers?: Record<string, unknown>;
  persistent?: boolean;
  mandatory?: boolean;
  priority?: number;
  /** In milliseconds. */
  expiration?: number;
}

export interface Snapshot {
  nowMs: number;
  exchanges: { vhost: string; name: string; type: "direct" | "fanout" | "topic" | "headers" }[];
  /** `messages` has the bodies of the first few ready messages, each cut to 512 bytes; none in heavy traffic. */
  queues: { vhost: string; name: string; ready: number; unacked: number; messages: string[] }[];
}

export interface WarrenEvent {
  atMs: number;
  kind:
    | "published"
    | "routed"
    | "unroutable"
    | "enqueued"
    | "delivered"
    | "acked"
    | "requeued"
    | "dead-lettered"
    | "dropped"
    | "confirmed"
    | "refused"
    | "other";
  /** A sentence for people. */
  text: string;
  /** The same number in every event about one message. */
  message?: number;
  queue?: string;
}

/** What a page on another origin posts to a frame with `?embed`. */
export interface Call {
  warren: keyof Warren;
  args?: unknown[];
  id?: unknown;
}

/** What the frame posts back. Once it can be called, it posts `{ warren: "ready" }`. */
export interface Answer {
  warren: keyof Warren | "ready";
  id?: unknown;
  result?: unknown;
  error?: string;
}

declare global {
  interface Window {
    /** Present from the window's `warren-ready` event on, while it shows the playground. */
    warren?: Warren;
  }
}
