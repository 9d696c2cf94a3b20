/** The whole map. Who is far away comes from the spatial index; a click teleports. */
import type { FoundPlayer } from 'aoicast/entities';
import type { Point } from '../geometry.ts';
import { MAP_RADIUS, NEBULAE, ROCKS } from '../map.ts';
import type { Player } from '../player.ts';
import {
  drawDisc,
  drawRing,
  fitToScreen,
  getColour,
  getContext,
  GOLD,
  INK,
  type Canvas,
} from '../render/paint.ts';
import { AOI_RADIUS } from '../rules.ts';

const DRAW_MS = 100;
/** The result grows with the world, so a game with thousands of players would query a smaller box. */
const QUERY_INTERVAL_MS = 3_000;

export class Minimap {
  private readonly element: HTMLCanvasElement;
  private readonly player: Player;
  private readonly canvas: Canvas;
  private allPlayers: FoundPlayer[] = [];

  constructor(element: HTMLCanvasElement, player: Player) {
    this.element = element;
    this.player = player;
    this.canvas = getContext(element);
  }

  start(): void {
    const { element, player } = this;
    element.onclick = ({ offsetX, offsetY }) => {
      const toMap = (pixels: number): number => MAP_RADIUS * ((2 * pixels) / element.clientWidth - 1);
      void player.teleport({ x: toMap(offsetX), y: toMap(offsetY) });
    };
    setInterval(() => this.draw(), DRAW_MS);
    void this.pollPlayers();
  }

  private async pollPlayers(): Promise<void> {
    const { world, network } = this.player;
    while (world.status !== 'left') {
      if (!document.hidden) this.allPlayers = (await network.findEveryone()) ?? this.allPlayers;
      this.element.ariaLabel = `Map. Players in the world: ${this.allPlayers.length}`;
      await new Promise((resolve) => setTimeout(resolve, QUERY_INTERVAL_MS));
    }
  }

  private draw(): void {
    const { canvas, element } = this;
    const { world, network } = this.player;
    fitToScreen(element);
    const half = element.width / 2;
    canvas.reset();
    canvas.setTransform(half / MAP_RADIUS, 0, 0, half / MAP_RADIUS, half, half);
    const pixel = (2 * MAP_RADIUS) / element.clientWidth;
    const drawDot = (at: Point, pixels: number, colour: string): void =>
      drawDisc(canvas, at, pixels * pixel, colour);

    canvas.globalAlpha = 0.2;
    for (const nebula of NEBULAE) drawDisc(canvas, nebula, nebula.radius, getColour(nebula.hue));
    for (const rock of ROCKS) drawDisc(canvas, rock, rock.radius, '#8fa6ff');
    canvas.globalAlpha = 1;
    drawRing(canvas, world.position, AOI_RADIUS, `${INK}60`, pixel);
    for (const { kind, position } of network.entities.nearby.values())
      drawDot(position, 1, kind === 'coin' ? GOLD : '#ff5470');
    for (const { id, position } of this.allPlayers)
      if (!this.player.getShip(id)) drawDot(position, 2, '#aab6dd');
    for (const { position, state } of world.peers.values()) drawDot(position, 2, getColour(state.hue));
    drawDot(world.position, 3.5, INK);
  }
}
