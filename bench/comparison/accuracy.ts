/** Compares what the players were shown with the ground truth, in the same way for every library. */
import { getDistance, type Point } from '@aoicast/base';
import { computeMean } from '../../packages/sim/src/scenarios/statistics.ts';
import type { Frame, Log } from './player.ts';
import {
  AOI_RADIUS,
  getJoinAtMs,
  createTrajectory,
  getMeasurementWindow,
  type Workload,
} from './workload.ts';

/** A turn has been made, or shown, once the player is this far to the side of its previous direction. */
const TURN_OFFSET = 1;
/** Only turns with this much straight movement on both sides are timed. It is also the cap on a turn's delay. */
const STRAIGHT_MS = 1500;
/** Nor are turns within 30 degrees of straight on or straight back, whose sideways offset is too small. */
const MIN_TURN_SINE = 0.5;

export interface Accuracy {
  links: number;
  /** Others in a player's AOI. */
  neighbours: number;
  seen: number;
  framesPerSecond: number;
  errors: number[];
  turnDelaysMs: number[];
  eventDelaysMs: number[];
  joinsMs: number[];
}

type Path = (atMs: number) => Point;

export function computeAccuracy(workload: Workload, logs: Log[]): Accuracy {
  const { startMs, endMs } = getMeasurementWindow(workload);
  const isMeasured = (atMs: number): boolean => atMs >= startMs && atMs < endMs;
  const paths = logs.map((_, player) => recordPath(workload, player, endMs + STRAIGHT_MS));
  const getNeighbours = (player: number, atMs: number): number[] =>
    [...paths.keys()].filter(
      (other) => other !== player && getDistance(paths[player]!(atMs), paths[other]!(atMs)) <= AOI_RADIUS,
    );

  const frames = logs.flatMap((log, player) =>
    log.frames.filter(({ atMs }) => isMeasured(atMs)).map((frame) => ({ ...frame, player })),
  );
  const samples = frames.flatMap(({ player, atMs, shown }) =>
    getNeighbours(player, atMs).map(
      (other) => shown[other] && getDistance(shown[other], paths[other]!(atMs)),
    ),
  );
  const errors = samples.filter((error) => error !== undefined);

  const turnDelaysMs = paths.flatMap((path, player) =>
    findTurns(path, startMs, endMs - STRAIGHT_MS).flatMap((turnMs) =>
      getNeighbours(player, turnMs)
        .filter((observer) => getNeighbours(player, turnMs + STRAIGHT_MS).includes(observer))
        .map((observer) => computeTurnDelayMs(path, turnMs, player, logs[observer]!.frames)),
    ),
  );

  // A player has joined once it is shown all in its AOI who came before it.
  const joinsMs = logs.flatMap((log, player) => {
    const getExpectedPlayers = (atMs: number): number[] =>
      getNeighbours(player, atMs).filter((other) => other < player);
    if (getExpectedPlayers(getJoinAtMs(player)).length === 0) return [];
    const joined = log.frames.find(({ atMs, shown }) =>
      getExpectedPlayers(atMs).every((other) => other in shown),
    );
    return (joined?.atMs ?? Infinity) - getJoinAtMs(player);
  });

  return {
    links: computeMean(frames.map(({ links }) => links)),
    neighbours: samples.length / frames.length,
    seen: errors.length / samples.length,
    framesPerSecond: (1000 * frames.length) / workload.windowMs / workload.players,
    errors,
    turnDelaysMs,
    eventDelaysMs: logs.flatMap(({ events }) =>
      events.filter(({ sentAtMs }) => isMeasured(sentAtMs)).map(({ delayMs }) => delayMs),
    ),
    joinsMs,
  };
}

/** A trajectory must be read in time order. This records it by the ms, for random access. */
function recordPath(workload: Workload, player: number, untilMs: number): Path {
  const track = createTrajectory(workload, player);
  const points = Array.from({ length: untilMs + 1 }, (_, atMs) => track(atMs));
  return (atMs) => points[Math.max(0, Math.min(Math.round(atMs), untilMs))]!;
}

/** How far `point` is to the left of the line from `from` through `to`. */
function getLeftOffset(from: Point, to: Point, point: Point): number {
  return (
    ((to.x - from.x) * (point.y - from.y) - (to.y - from.y) * (point.x - from.x)) / getDistance(from, to)
  );
}

function findTurns(path: Path, fromMs: number, toMs: number): number[] {
  const bendsMs = [0];
  for (let atMs = 1; atMs < toMs + STRAIGHT_MS; atMs++) {
    const isBent = Math.abs(getLeftOffset(path(atMs - 1), path(atMs), path(atMs + 1))) > 1e-6;
    // A turn between two ms bends the path at both.
    if (isBent && bendsMs.at(-1) !== atMs - 1) bendsMs.push(atMs);
  }
  return bendsMs.filter((atMs, i) => {
    const straightMs = Math.min(atMs - (bendsMs[i - 1] ?? 0), (bendsMs[i + 1] ?? Infinity) - atMs);
    if (atMs < fromMs || atMs >= toMs || straightMs < STRAIGHT_MS) return false;
    const [before, at, after] = [path(atMs - STRAIGHT_MS), path(atMs), path(atMs + STRAIGHT_MS)];
    return Math.abs(getLeftOffset(before, at, after)) >= MIN_TURN_SINE * getDistance(at, after);
  });
}

/** From when the player's true offset reaches `TURN_OFFSET`, to the first frame that shows that. */
function computeTurnDelayMs(path: Path, turnMs: number, player: number, frames: Frame[]): number {
  const getOffset = (point: Point): number => getLeftOffset(path(turnMs - STRAIGHT_MS), path(turnMs), point);
  const offsetPerMs = getOffset(path(turnMs + STRAIGHT_MS)) / STRAIGHT_MS;
  const showing = frames.find(
    ({ atMs, shown }) =>
      atMs > turnMs && shown[player] && Math.sign(offsetPerMs) * getOffset(shown[player]) >= TURN_OFFSET,
  );
  return Math.min(STRAIGHT_MS, (showing?.atMs ?? Infinity) - turnMs - TURN_OFFSET / Math.abs(offsetPerMs));
}
