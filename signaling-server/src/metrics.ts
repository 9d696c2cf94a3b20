/** Prometheus metrics, on a port of their own. No label holds anything that a client chose. */
import { createServer } from 'node:http';
import { getServerUrl, listen } from './http/listen.ts';
import { getRequestPath } from './http/mount.ts';
import { importOptionalPackage } from './option-error.ts';
import { LOOPBACK } from './settings.ts';
import type { ServerEvent } from './telemetry.ts';

export interface Metrics {
  url: string;
  count(this: void, event: ServerEvent): void;
  close(): Promise<void>;
}

export async function openMetrics(
  { port, host = LOOPBACK }: { port: number; host?: string },
  readings: Record<'sockets' | 'worlds' | 'degraded', () => number>,
): Promise<Metrics> {
  const prometheus = await importOptionalPackage<typeof import('prom-client')>('metrics', 'prom-client');
  const registry = new prometheus.Registry();
  const createMetricConfig = (name: string, help: string) => ({
    name: `aoicast_${name}`,
    help,
    registers: [registry],
  });
  /** Every series is exported from 0, or else `rate()` and `increase()` would miss its first increment. */
  function createLabelledCounter<Value extends string>(
    name: string,
    help: string,
    label: string,
    initialCounts: Record<Value, 0>,
  ): (value: Value) => void {
    const counter = new prometheus.Counter({
      ...createMetricConfig(`${name}_total`, help),
      labelNames: [label],
    });
    for (const value of Object.keys(initialCounts)) counter.inc({ [label]: value }, 0);
    return (value) => counter.inc({ [label]: value });
  }
  const createGauge = (name: keyof typeof readings, help: string) =>
    new prometheus.Gauge({
      ...createMetricConfig(name, help),
      collect() {
        this.set(readings[name]());
      },
    });

  prometheus.collectDefaultMetrics({ register: registry });
  createGauge('sockets', 'Open sockets on this node, joined or not');
  createGauge('worlds', 'Worlds with anyone in them, on any node');
  createGauge('degraded', '1 while Redis is out of reach');
  const peers = new prometheus.Gauge(createMetricConfig('peers', 'Peers joined on this node'));
  const joins = new prometheus.Counter(createMetricConfig('joins_total', 'Peers admitted'));
  const countRefusal = createLabelledCounter('refusals', 'Sockets closed with a refusal', 'code', {
    unauthorized: 0,
    'settings-mismatch': 0,
    'version-mismatch': 0,
    'world-full': 0,
    'server-busy': 0,
    'bad-message': 0,
  });
  const countDrop = createLabelledCounter('drops', 'Sockets cut off without a refusal', 'reason', {
    flood: 0,
    'join-timeout': 0,
    'not-reading': 0,
    protocol: 0,
  });
  const countSignal = createLabelledCounter('signals', 'Signals from peers on this node', 'outcome', {
    relayed: 0,
    'unknown-peer': 0,
    'over-budget': 0,
  });
  const countStunRequest = createLabelledCounter('stun_requests', 'STUN binding requests', 'outcome', {
    answered: 0,
    'keep-alive': 0,
    'over-budget': 0,
  });

  const server = createServer((request, response) => {
    if (getRequestPath(request) !== '/metrics') return void response.writeHead(404).end();
    registry.metrics().then(
      (text) => response.writeHead(200, { 'Content-Type': registry.contentType }).end(text),
      () => response.writeHead(500).end(),
    );
  });
  await listen(server, host, port);

  return {
    url: `${getServerUrl(server)}/metrics`,
    count(event) {
      switch (event.type) {
        case 'joined':
          joins.inc();
          return peers.inc();
        case 'left':
          return peers.dec();
        case 'refused':
          return countRefusal(event.code);
        case 'dropped':
          return countDrop(event.reason);
        case 'signal':
          return countSignal(event.outcome);
        case 'stun':
          return countStunRequest(event.outcome);
      }
    },
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
