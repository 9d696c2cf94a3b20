/** A list of a game's handlers. One that throws, subscribes or unsubscribes does not affect the others. */
import { assertHandler } from './validation.ts';

export type Unsubscribe = () => void;

interface Subscriber<Args extends unknown[]> {
  handler: (...args: Args) => unknown;
  /** Undefined for every topic. */
  topic: string | undefined;
  isActive: boolean;
}

export class HandlerList<Args extends unknown[]> {
  private readonly reportError: (error: unknown) => void;
  /** Copy-on-write, so that a delivery goes to the subscribers that existed when it began. */
  private subscribers: readonly Subscriber<Args>[] = [];

  constructor(reportError: (error: unknown) => void) {
    this.reportError = reportError;
  }

  /** The handler first gets each of `backlog`. */
  add(
    topic: string | undefined,
    handler: (...args: Args) => unknown,
    backlog: Iterable<Args> = [],
  ): Unsubscribe {
    assertHandler(handler);
    const subscriber = { handler, topic, isActive: true };
    this.subscribers = [...this.subscribers, subscriber];
    for (const args of backlog) this.call(subscriber, args);
    return () => {
      subscriber.isActive = false;
      this.subscribers = this.subscribers.filter((other) => other !== subscriber);
    };
  }

  has(topic: string): boolean {
    return this.subscribers.some((subscriber) => (subscriber.topic ?? topic) === topic);
  }

  deliver(topic: string, ...args: Args): void {
    for (const subscriber of this.subscribers)
      if ((subscriber.topic ?? topic) === topic) this.call(subscriber, args);
  }

  clear(): void {
    this.subscribers = [];
  }

  private call({ handler, isActive }: Subscriber<Args>, args: Args): void {
    try {
      const result = isActive ? handler(...args) : undefined;
      if (result instanceof Promise) result.catch(this.reportError);
    } catch (error) {
      this.reportError(error);
    }
  }
}
