/** The `aoicast/devtools` entry: a live view of a world's network, for any game. */
import { AoicastError, assertArgument, assertKnownOptions } from '@aoicast/base';
import { CanvasRenderer } from './canvas-renderer.ts';
import { createMinimapCamera, drawDiagram } from './diagram.ts';
import { Panel } from './panel.ts';
import { takeSample } from './sample.ts';
import type { Overlay, OverlayOptions, WatchedWorld } from './types.ts';

export type * from './types.ts';

const SAMPLE_INTERVAL_MS = 200;

/** Shows the overlay until it is closed, or the world is left. It only reads: nothing is sent for it. */
export function showOverlay(world: WatchedWorld, options: OverlayOptions = {}): Overlay {
  const isWorld = typeof world?.stats === 'function';
  assertArgument(isWorld, 'bad-option', 'The world', 'what `await joinWorld()` gave', world);
  assertKnownOptions('showOverlay()', options, ['toScreen', 'container']);
  const { toScreen } = options;
  const isCamera = toScreen === undefined || typeof toScreen === 'function';
  assertArgument(isCamera, 'bad-option', 'toScreen', 'a function', toScreen);
  if (typeof document === 'undefined')
    throw new AoicastError('bad-option', 'showOverlay() needs a page. Elsewhere, read world.stats().');
  const { container = document.body } = options;
  assertArgument(
    container instanceof Element,
    'bad-option',
    'container',
    'an element of the page',
    container,
  );

  const panel = new Panel(container, toScreen ? 'over-game' : 'radar');
  const renderer = new CanvasRenderer(panel.diagram);
  let sample = takeSample(world);
  let sampledAtMs = -Infinity;

  let request = requestAnimationFrame(function drawFrame(nowMs) {
    if (world.status === 'left') return close();
    if (nowMs - sampledAtMs >= SAMPLE_INTERVAL_MS) {
      sampledAtMs = nowMs;
      panel.show((sample = takeSample(world)));
    }
    renderer.clear();
    drawDiagram(renderer, world, sample, toScreen ?? createMinimapCamera(world, renderer));
    request = requestAnimationFrame(drawFrame);
  });

  function close(): void {
    cancelAnimationFrame(request);
    panel.remove();
  }
  return { close };
}
