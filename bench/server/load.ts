/** What the scenarios share: clients, their addresses, concurrency and output. */
import { BareClient } from '../../signaling-server/test/bare-client.ts';

const CLIENTS_PER_ADDRESS = 100;

/** Linux answers for all of 127.0.0.0/8, so per-address limits can stay on. */
export function getLoopbackAddress(client: number): string {
  const n = Math.floor(client / CLIENTS_PER_ADDRESS);
  return `127.1.${Math.floor(n / 250)}.${1 + (n % 250)}`;
}

export function createClient(url: string, number: number): BareClient {
  return new BareClient(url, { localAddress: getLoopbackAddress(number), perMessageDeflate: false });
}

export function getRandomPosition(): { x: number; y: number; speed: number } {
  return { x: 2500 * Math.random(), y: 1900 * Math.random(), speed: 10 };
}

/** Runs `task` for each number below `count`, `concurrency` at a time. */
export async function runConcurrently<T>(
  count: number,
  concurrency: number,
  task: (n: number) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  let next = 0;
  async function runWorker(): Promise<void> {
    for (let n = next++; n < count; n = next++) results[n] = await task(n);
  }
  await Promise.all(Array.from({ length: concurrency }, runWorker));
  return results;
}

export function printMetric(label: string, value: number, unit: string): void {
  const digits = Math.abs(value) >= 100 || Number.isInteger(value) ? 0 : Math.abs(value) >= 10 ? 1 : 2;
  console.log(`  ${label.padEnd(56)} ${value.toFixed(digits).padStart(8)} ${unit}`);
}
