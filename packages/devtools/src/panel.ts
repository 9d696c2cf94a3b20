/** The overlay's elements. They are in a shadow root, which isolates their styles from the game's. */
import { COLOURS } from './palette.ts';
import { Plot } from './plot.ts';
import type { Sample } from './sample.ts';
import { STYLE } from './style.ts';

/** A value, and its colour in the diagram. */
type Row<Value> = [name: string, colour: string, read: (sample: Sample) => Value];

const NO_MARK = 'transparent';

const COUNTS: Row<string | number>[] = [
  ['Status', NO_MARK, ({ status }) => status],
  ['Peers in the AOI', COLOURS.aoi, ({ visibleCount }) => visibleCount],
  ['Received through a relay', COLOURS.relayed, ({ relayedCount }) => relayedCount],
  ['Voronoi neighbours', COLOURS.cell, ({ voronoiNeighbours }) => voronoiNeighbours.length],
  ['Direct links', COLOURS.direct, ({ links }) => links.filter((link) => !link.usesTurn).length],
  ['Links through TURN', COLOURS.turn, ({ links }) => links.filter((link) => link.usesTurn).length],
  ['Links opening', COLOURS.opening, ({ openingLinks }) => openingLinks.length],
  ['Links for services', NO_MARK, ({ serviceLinks }) => serviceLinks.length],
  ['Entities in the AOI', NO_MARK, ({ entitiesNearby }) => entitiesNearby ?? '–'],
  ['Entities owned here', COLOURS.entity, ({ entities }) => entities?.owned.length ?? '–'],
];

const BYTES: Row<number>[] = [
  ['Upload', COLOURS.direct, ({ bytesSentPerSecond }) => bytesSentPerSecond],
  ['Download', COLOURS.cell, ({ bytesReceivedPerSecond }) => bytesReceivedPerSecond],
];

const DELAYS: Row<number>[] = [
  ['Delay, median', COLOURS.direct, ({ medianDelayMs }) => medianDelayMs],
  ['Delay, worst', COLOURS.relayed, ({ worstDelayMs }) => worstDelayMs],
];

function appendElement<Tag extends keyof HTMLElementTagNameMap>(
  parent: ParentNode,
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
): HTMLElementTagNameMap[Tag] {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function formatDrops({ drops }: Sample): string {
  const listed = Object.entries(drops).map(([reason, count]) => `${count} ${reason}`);
  return listed.join(', ') || 'nothing';
}

export class Panel {
  readonly diagram: HTMLCanvasElement;
  private readonly host = document.createElement('aoicast-overlay');
  private readonly updates: ((sample: Sample) => void)[] = [];

  constructor(container: Element, diagram: 'over-game' | 'radar') {
    const root = this.host.attachShadow({ mode: 'open' });
    // A content security policy may forbid a <style> element, but not this.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];

    // On a phone, an open panel would hide most of the diagram that lies over the game.
    const box = appendElement(root, 'details', { open: diagram === 'radar' || innerWidth > 720 });
    box.part.add('panel');
    // With the focus here, the game's keys would collapse the panel.
    const summary = appendElement(box, 'summary', { textContent: 'aoicast network' });
    summary.onmousedown = (event) => event.preventDefault();
    this.diagram = appendElement(diagram === 'radar' ? box : root, 'canvas', { className: diagram });

    const counts = appendElement(box, 'section');
    for (const row of COUNTS) this.addRow(counts, row);
    this.addPlot(appendElement(box, 'section'), BYTES, (bytes) => `${(bytes / 1000).toFixed(1)} kB/s`);
    this.addPlot(appendElement(box, 'section'), DELAYS, (ms) => `${Math.round(ms)} ms`);
    this.addRow(appendElement(box, 'section'), ['Dropped', NO_MARK, formatDrops]);
    container.append(this.host);
  }

  show(sample: Sample): void {
    for (const update of this.updates) update(sample);
  }

  remove(): void {
    this.host.remove();
  }

  private addRow(section: HTMLElement, [name, colour, read]: Row<string | number>): void {
    const row = appendElement(section, 'p', { textContent: name });
    row.style.setProperty('--mark', colour);
    const value = appendElement(row, 'b');
    this.updates.push((sample) => (value.textContent = String(read(sample))));
  }

  private addPlot(section: HTMLElement, rows: Row<number>[], format: (value: number) => string): void {
    for (const [name, colour, read] of rows)
      this.addRow(section, [name, colour, (sample) => format(read(sample))]);
    const colours = rows.map(([, colour]) => colour);
    const plot = new Plot(appendElement(section, 'canvas', { className: 'plot' }), colours);
    this.updates.push((sample) => plot.add(rows.map(([, , read]) => read(sample))));
  }
}
