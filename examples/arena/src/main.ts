/** The page: joins at once, so that the world is alive behind the lobby, then plays and draws every frame. */
import { joinWorld } from 'aoicast';
import { getRandomPointIn } from './geometry.ts';
import { CORE } from './map.ts';
import { showFailure } from './page/hud.ts';
import { followInvitation } from './page/invite.ts';
import { getChosenAppearance, setUpLobby } from './page/lobby.ts';
import { startGameLoop } from './page/play.ts';
import { joinArena } from './player.ts';

try {
  const player = await joinArena(
    (options) => joinWorld({ ...options, server: location.origin }),
    getRandomPointIn({ ...CORE, radius: 200 }),
    getChosenAppearance(),
    false,
  );
  setUpLobby((appearance) => player.launch(appearance));
  startGameLoop(player);
  void followInvitation(player);
} catch (error) {
  showFailure('Could not join the arena', error instanceof Error ? error.message : String(error));
}
