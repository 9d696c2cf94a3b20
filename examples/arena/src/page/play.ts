/** Connects a player to the page: its controls, its panels and its rendering. */
import { showOverlay, type Overlay } from 'aoicast/devtools';
import type { Player } from '../player.ts';
import { Scene } from '../render/scene.ts';
import { logChat, logNews, setUpChat } from './chat.ts';
import { Controls } from './controls.ts';
import { getElement, getPanel, isGameKey } from './dom.ts';
import { flashHurt, setUpHud } from './hud.ts';
import { setUpInvite } from './invite.ts';
import { Minimap } from './minimap.ts';

/** Longer frames are cut short, so that a tab coming back into view does not leap. */
const MAX_FRAME_MS = 250;
const UPDATE_MS = 20;

export function startGameLoop(player: Player): void {
  const { world } = player;
  const canvas = getElement('arena', HTMLCanvasElement);
  const controls = new Controls(canvas);
  const scene = new Scene(canvas, player);
  new Minimap(getElement('minimap', HTMLCanvasElement), player).start();
  setUpHud(player);
  setUpChat((text) => player.say(text));
  setUpInvite(world.id);
  setUpOverlay(player, scene);
  setUpEffects(player, scene);

  // On a timer, since a hidden tab gets no frames and can still be shot.
  setInterval(() => world.status !== 'left' && player.update(), UPDATE_MS);

  let lastFrameMs = performance.now();
  requestAnimationFrame(function drawFrame(nowMs) {
    if (world.status === 'left') return;
    const dtMs = Math.min(Math.max(nowMs - lastFrameMs, 0), MAX_FRAME_MS);
    lastFrameMs = nowMs;
    player.steer(controls.updateThrust(dtMs), controls.aim, dtMs);
    if (controls.takeTrigger()) player.shoot(controls.aim);
    scene.draw(dtMs);
    requestAnimationFrame(drawFrame);
  });
}

function setUpEffects(player: Player, { effects }: Scene): void {
  player.listener = {
    chat(from, text) {
      logChat(from, text);
      effects.addBubble(from, text);
    },
    hit: (position, by) => effects.addBurst(position, by?.state.hue ?? 20, 8),
    hurt: flashHurt,
    down(ship, by) {
      effects.addBurst(ship.position, ship.state.hue, 40);
      if (by) logNews(by, 'shot down', ship);
    },
    scored: (points) => effects.addFloatingText(player.world.position, `+${points}`),
  };
}

function setUpOverlay({ world }: Player, { camera }: Scene): void {
  const button = getPanel('show-network');
  let overlay: Overlay | undefined;
  button.onclick = () => {
    overlay?.close();
    overlay = overlay ? undefined : showOverlay(world, { toScreen: (point) => camera.toScreen(point) });
    button.ariaPressed = String((camera.showsWholeAoi = overlay !== undefined));
  };
  addEventListener('keydown', (event) => {
    if (isGameKey(event) && !event.repeat && event.key.toLowerCase() === 'v') button.click();
  });
}
