/** Draws the network as one peer knows it. Shapes are computed in world coordinates, and then projected. */
import type { EntitiesStats } from '@aoicast/entities';
import type { Box } from '@aoicast/spatial';
import { Delaunay } from 'd3-delaunay';
import type { CanvasRenderer } from './canvas-renderer.ts';
import { COLOURS } from './palette.ts';
import type { Sample } from './sample.ts';
import type { Point, WatchedWorld } from './types.ts';

/** How far the minimap shows, and how far cells are drawn, in AOI radii. */
const MINIMAP_RADII = 1.3;
const CELL_RADII = 3;
const RING_POINTS = 72;
/** With more relayed peers than this, or on a small canvas, their labels would hide the diagram. */
const MAX_LABELS = 30;
const MIN_WIDTH_FOR_LABELS = 600;

type Camera = (point: Point) => Point;

interface DiagramData {
  renderer: CanvasRenderer;
  camera: Camera;
  world: WatchedWorld;
  sample: Sample;
  /** World positions by peer id. The local peer is the first. */
  positions: Map<string, Point>;
}

export function createMinimapCamera(
  { position, aoiRadius }: WatchedWorld,
  { width, height }: CanvasRenderer,
): Camera {
  const scale = Math.min(width, height) / (2 * MINIMAP_RADII * aoiRadius);
  return ({ x, y }) => ({
    x: width / 2 + (x - position.x) * scale,
    y: height / 2 + (y - position.y) * scale,
  });
}

export function drawDiagram(
  renderer: CanvasRenderer,
  world: WatchedWorld,
  sample: Sample,
  camera: Camera,
): void {
  const positions = new Map<string, Point>([[world.id, world.position]]);
  // A peer that the game draws uses the same smoothed position here.
  for (const site of sample.sites) positions.set(site.peerId, world.peers.get(site.peerId)?.position ?? site);
  const data = { renderer, camera, world, sample, positions };

  drawCells(data);
  if (sample.entities) drawEntities(data, sample.entities);
  drawLinks(data);
  drawPeers(data);
  drawRing(data, sample.iaoiRadius, 'IAOI', COLOURS.iaoi);
  drawRing(data, world.aoiRadius, 'AOI', COLOURS.aoi);
}

function drawCells({ renderer, camera, world, sample, positions }: DiagramData): void {
  const { position: localPosition, aoiRadius } = world;
  // In AOI radii from the local peer, since the library's tolerances suit numbers of about that size.
  const cells = Delaunay.from(
    positions.values(),
    ({ x }) => (x - localPosition.x) / aoiRadius,
    ({ y }) => (y - localPosition.y) / aoiRadius,
  ).voronoi([-CELL_RADII, -CELL_RADII, CELL_RADII, CELL_RADII]);

  const ids = [...positions.keys()];
  for (const cell of cells.cellPolygons()) {
    const outline = cell.map(([x, y]) =>
      camera({ x: localPosition.x + x * aoiRadius, y: localPosition.y + y * aoiRadius }),
    );
    if (cell.index === 0) renderer.fill(outline, `${COLOURS.cell}30`);
    else if (sample.voronoiNeighbours.includes(ids[cell.index] ?? ''))
      renderer.fill(outline, `${COLOURS.cell}16`);
    renderer.stroke(outline, `${COLOURS.cell}50`);
  }
}

function drawEntities(data: DiagramData, { region, owned, watched }: EntitiesStats): void {
  const { renderer, camera, world, positions } = data;
  if (region) renderer.stroke(getOutline(region).map(camera), `${COLOURS.entity}a0`, 1.5, [10, 5]);
  const ownedEntities = owned.map((entity) => ({ ...entity, owner: world.id }));
  for (const entity of [...ownedEntities, ...watched.filter(({ owner }) => owner !== world.id)]) {
    const isOwned = entity.owner === world.id;
    const owner = positions.get(entity.owner);
    const colour = COLOURS.entity + (isOwned ? 'a0' : '48');
    if (entity.region) renderer.stroke(getOutline(entity.region).map(camera), `${COLOURS.entity}38`);
    if (owner) renderer.stroke([entity.position, owner].map(camera), colour, 1, [2, 4]);
    renderer.drawDot(camera(entity.position), isOwned ? 3 : 2, COLOURS.entity);
  }
}

function getOutline({ min, max }: Box): Point[] {
  return [min, { x: max.x, y: min.y }, max, { x: min.x, y: max.y }, min];
}

function drawLinks({ renderer, camera, world, sample, positions }: DiagramData): void {
  function drawLine(from: string, to: string, colour: string, width: number, dashes?: number[]): void {
    const [start, end] = [positions.get(from), positions.get(to)];
    if (start && end) renderer.stroke([start, end].map(camera), colour, width, dashes);
  }
  for (const { peerId, via } of sample.sites) {
    if (!via || via === peerId || !world.peers.has(peerId)) continue;
    // A peer knows only the last relay, so a longer path is dashed.
    drawLine(via, peerId, `${COLOURS.relayed}c0`, 1.25, world.peers.get(peerId)?.hops === 2 ? [] : [6, 4]);
  }
  for (const { peerId } of sample.openingLinks) drawLine(world.id, peerId, COLOURS.opening, 1.5, [3, 5]);
  for (const { peerId, usesTurn } of sample.links)
    drawLine(world.id, peerId, `${usesTurn ? COLOURS.turn : COLOURS.direct}c0`, 1.75);
}

function drawPeers({ renderer, camera, world, sample, positions }: DiagramData): void {
  const hasLabels = sample.relayedCount <= MAX_LABELS && renderer.width >= MIN_WIDTH_FOR_LABELS;
  for (const [id, position] of positions) {
    const { x, y } = camera(position);
    const hops = world.peers.get(id)?.hops;
    if (id === world.id) renderer.drawDot({ x, y }, 3.5, COLOURS.text);
    else if (hops === undefined) renderer.drawDot({ x, y }, 2.5, COLOURS.cell);
    else renderer.drawDot({ x, y }, 2.5, hops > 1 ? COLOURS.relayed : COLOURS.direct);
    if (hasLabels && hops && hops > 1) renderer.drawLabel(`${hops} hops`, { x, y: y - 26 }, COLOURS.relayed);
  }
}

function drawRing(
  { renderer, camera, world }: DiagramData,
  radius: number,
  name: string,
  colour: string,
): void {
  if (radius === 0 || radius > world.aoiRadius) return;
  const { x, y } = world.position;
  const getRingPoint = (turns: number): Point =>
    camera({ x: x + radius * Math.sin(2 * Math.PI * turns), y: y - radius * Math.cos(2 * Math.PI * turns) });
  const ring = Array.from({ length: RING_POINTS + 1 }, (_, i) => getRingPoint(i / RING_POINTS));
  renderer.stroke(ring, `${colour}c0`, 1.25, [6, 6]);
  renderer.drawLabel(name, getRingPoint(0), colour);
}
