"""Each framework's routes lead to their handlers. A handler's first line has a comment with its requests."""

import re

import pytest

from indexer.routes.finder import find_routes


def package(name):
    return {"package.json": f'{{"dependencies": {{"{name}": "1"}}}}'}


APPLICATIONS = {
    "next": {
        **package("next"),
        "src/app/api/sites/[id]/stats/route.ts": """import a from 'a';
export async function GET() {} // <GET /api/sites/123/stats> </api/sites/[id]/stats>
export async function POST() {} // <POST /api/sites/1/stats>""",
        "src/app/(main)/sites/[id]/page.tsx": "export default function Site() {} // </sites/7>",
        "src/app/(main)/sites/new/page.tsx": "export default function New() {} // </sites/new>",
        "src/app/docs/[[...slug]]/page.tsx": "export default function Doc() {} // </docs> </docs/a/b>",
        "pages/api/test/index.js": "export default function handler() {} // <PUT /api/test>",
    },
    "nuxt": {
        **package("nuxt"),
        "pages/users-[group]/[id].vue": "<p>x</p> <!-- </users-admins/3> -->",
        "server/api/cart.get.ts": "export default handle(read) // <GET /api/cart>",
        "server/api/cart.post.ts": "export default handle(write) // <POST /api/cart>",
    },
    "sveltekit": {
        **package("@sveltejs/kit"),
        "src/routes/(app)/[[lang]]/about/+page.svelte": "<p>x</p> <!-- </about> </de/about> -->",
        "src/routes/u/@[name]/+page.svelte": "<p>x</p>",
        "src/routes/u/@[name]/+page.server.js": """export function load() {} // </u/@ann>
export const actions = {}; // <POST /u/@ann>""",
    },
    "remix": {
        **package("@remix-run/react"),
        "app/routes/_auth.notes_.$id.edit.tsx": """export async function action() {} // <POST /notes/3/edit>
export default function Edit() {} // </notes/3/edit>""",
        "app/routes/sitemap[.]xml/route.ts": "export function loader() {} // </sitemap.xml>",
        "app/routes/notes._index.tsx": "export default function Notes() {} // </notes>",
    },
    "astro": {**package("astro"), "src/pages/blog/[...slug].astro": "<p>x</p> <!-- </blog/2026/hello> -->"},
    "express": {
        "server.js": """const api = require('./routes');
const V = '/v2';
app.use(`/api${V}`, auth, api);
app.get(['/up', '/alive'], (req, res) => {}); // </alive>""",
        "routes/index.js": """import people from './people.js';
import pets from './pets.js';
router.use('/users', people);
router.use('/animals', pets);""",
        "routes/people.js": """const people = require('../controllers/people');
router.route('/:id').get(wrap(people.show)).delete(check, people.remove);""",
        "routes/pets.js": "import { show as showPet } from '../controllers/pets';\nrouter.get('/:id', showPet);",
        "controllers/people.js": """exports.show = () => {}; // <GET /api/v2/users/1>
exports.remove = () => {}; // <DELETE /api/v2/users/1>""",
        "controllers/pets.js": "export function show() {} // <GET /api/v2/animals/1>",
        "client.js": "axios.get('/api/v2/users/1', options);\napi.get('/alive', options);",
    },
    "fastify and koa": {
        "app.ts": "import carts from './baskets';\nfastify.register(carts, { prefix: '/carts' });",
        "baskets.ts": "fastify.route({ method: 'PUT', url: '/:id', handler: async () => {} }); // <PUT /carts/1>",
        "koa.ts": "const r = new Router({ prefix: '/tags' });\nr.put('/:id', async (c) => {}); // <PUT /tags/1>",
    },
    "nest": {
        "cats.ts": """@Controller('felines')
export class Cats {
  @Get() // </api/felines>
  list() {}
  @Patch(':id') // <PATCH /felines/3>
  @Guard()
  update() {}
}
@Controller({ path: 'dogs' })
class Dogs {
  @Patch(':id') // <PATCH /dogs/3>
  update() {}
}""",
    },
    "client routers": {
        "App.tsx": """import Team from './pages/Team';
<Route path="teams" element={<Layout />}><Route path=":id" element={<Guard><Team a={b} /></Guard>} /></Route>;""",
        "pages/Team.tsx": "export default function Team() {} // </teams/4> <http://localhost/#/teams/4>",
        "router.js": "[{ path: '/me', children: [{ path: 'keys', component: () => import('./Keys.vue') }] }];",
        "Keys.vue": "<p>x</p> <!-- </me/keys> -->",
    },
    "angular, hono and sinatra": {
        "app.routes.ts": "import { Hero } from './hero';\nconst a: Routes = [{ path: 'hero/:id', component: Hero }];",
        "hero.ts": "export class Hero {} // </hero/1>",
        "api.ts": """const books = new Hono().get('/:id', (c) => c.json(1)); // </library/1>
app.route('/library', books);""",
        "app.rb": 'get "/hello/:name" do # </hello/ann>\n  name\nend',
    },
    "fastapi": {
        "main.py": """from api import bills as b, notes
app.include_router(b.router, prefix="/invoices")
app.include_router(notes.router, prefix=settings.PREFIX)""",
        "api/bills.py": '@router.get("/{id}")  # </invoices/1>\ndef read(id): ...',
        "api/notes.py": """router = APIRouter(prefix="/memos")
@router.get("/{id}")  # </api/v1/memos/1>
def read(id): ...
@router.put(path="/{rest:path}")  # <PUT /memos/a/b>
def write(rest): ...""",
    },
    "flask": {
        "shop/__init__.py": 'bp = Blueprint("shop", __name__, url_prefix="/store")',
        "admin/__init__.py": 'bp = Blueprint("admin", __name__, url_prefix="/staff")',
        "shop/views.py": """from . import bp
@bp.route("/<int:id>")  # <GET /store/1>
def show(id): ...
@bp.route("/<id>", methods=["POST"])  # <POST /store/1>
def buy(id): ...
class Cart(Resource):
    def get(self): ...
    def put(self): ...  # <PUT /cart>
api.add_resource(Cart, "/cart")""",
    },
    "django": {
        "site/urls.py": 'urlpatterns = [path("news/", include("blog.urls")), path("api/", include("blog.api"))]',
        "blog/urls.py": r"""from . import views
urlpatterns = [
    re_path(r"^(?P<year>[0-9]{4})/(?P<slug>[\w-]+)\.html$", views.post),
    path("<slug:tag>/", views.Tag.as_view(template_name="post.html")),
    path("<int:page>/", views.page),
]""",
        "blog/views.py": """def post(request): ...  # </news/2026/hello.html>
def page(request): ...  # </news/2/>
class Tag(View):
    def post(self): ...  # <POST /news/python/>""",
        "blog/api.py": """class Users(ViewSet):  # <DELETE /api/people/1/>
    def list(self): ...  # <GET /api/people/>
    @action(detail=True, methods=["post"], url_path="set-pin")  # <POST /api/people/1/set-pin/>
    def pin(self): ...
class Groups(ViewSet):
    def destroy(self): ...
router.register(r"people", Users)
urlpatterns = router.urls""",
    },
    "rails": {
        "config/routes.rb": """Rails.application.routes.draw do
  root "photos#index"
  resource :session, only: :create
  resources :photos, path: "pics" do
    member { post :like }
    get "search", on: :collection
  end
  namespace :admin do
    resources :photos, only: [:show]
  end
  scope "/v1", module: :admin do
    get "stats(/:year)" => "photos#stats"
  end
end""",
        "app/controllers/photos_controller.rb": """class PhotosController # <GET /pics/1/edit>
  def index; end # <GET /> </pics.json>
  def show; end # </pics/1>
  def like; end # <POST /pics/1/like>
  def search; end # </pics/search>
  def stats; end
end""",
        "app/controllers/admin/photos_controller.rb": """class Admin::PhotosController
  def show; end # </admin/photos/1>
  def stats; end # </v1/stats> </v1/stats/2026>
end""",
        "app/controllers/sessions_controller.rb": "class SessionsController\n  def create; end # <POST /session>\nend",
    },
    "laravel and symfony": {
        "routes/web.php": """<?php
Route::middleware('auth')->prefix('admin')->group(function () {
    Route::resource('photos.tags', TagController::class);
    Route::group(['prefix' => 'old'], function () { Route::match(['put'], 'x/{id?}', 'TagController@old'); });
});
Route::controller(TagController::class)->group(function () { Route::get('/cloud', 'cloud'); });
Route::post('/ping', Ping::class);""",
        "app/Tags.php": """<?php
class TagController {
    function store() {} // <POST /admin/photos/1/tags>
    function old() {} // <PUT /admin/old/x>
    function cloud() {} // </cloud>
}
class Ping {
    function __invoke() {} // <POST /ping>
}
#[Route('/blog')]
class Posts {
    #[Route('/{slug}', name: 'a', methods: ['DELETE'])] // <DELETE /blog/a>
    function remove() {}
}""",
    },
    "spring and jax-rs": {
        "src/main/java/com/example/demo/A.java": """@RestController
@RequestMapping(path = A.BASE + "/owners")
class A {
  static final String BASE = "/shop";
  @GetMapping({"/{id}", "/by/{id}"}) // </shop/owners/1> </shop/owners/by/1>
  void read() {}
  @RequestMapping(value = "/{id}", method = RequestMethod.PUT) // <PUT /shop/owners/1>
  void write() {}
}
@Path("/pets")
class B {
  @DELETE // <DELETE /pets/1>
  @Path("{id: \\\\d+}")
  void remove() {}
}""",
        "C.kt": """package a

@RestController
@RequestMapping("/vets")
class C {
    @PostMapping(value = ["/{id}"]) // <POST /vets/1>
    fun add() {}
}
""",
    },
    "asp.net": {
        "A.cs": """[Route("api/[controller]")]
public class TodosController {
    [HttpGet("{id:int}", Name = "a")] // </api/todos/1>
    public int Read() { return 1; }
    [HttpPost("[action]")] // <POST /api/Todos/Clear>
    public int ClearAsync() { return 1; }
}
public class ShopController {
    public int Index() { return 1; } // </Shop>
    public int Details(int id) { return 1; } // </Shop/Details/3>
}""",
        "Program.cs": """var all = app.MapGroup("/v1").RequireAuthorization();
all.MapGroup("/carts").MapBaskets();
all.MapPut("/{id}", (int id) => id); // <PUT /v1/3>""",
        "B.cs": """static class B {
    static void MapBaskets(this Group group) { group.MapDelete("/{id}", Remove); }
    static void Remove() {} // <DELETE /v1/carts/1>
}""",
        "Pages/Help/Index.cshtml": "@page @* </help> *@",
        "Pages/Cart.razor": '\ufeff@page "/basket/{id:int}" @* </basket/1> *@',
    },
    "go": {
        "main.go": """package main
func main() {
    mux.HandleFunc("PUT /items/{id}", guard(put))
    probe := newProbe(db)
    mux.Handle("GET /ready", probe)
    v1 := r.Group("/v1")
    people.Register(v1.Group("/users"))
    e.GET("/echo/:id", echo, authMiddleware)
    c.Route("/chi", func(r chi.Router) { r.With(a).Delete("/{id}", remove) })
    s := m.PathPrefix("/gorilla").Subrouter()
    s.HandleFunc("/{id:[0-9]+}", put).Methods("PUT")
    s.HandleFunc("/{id:[0-9]+}", remove).Methods(http.MethodDelete)
    app.Post("/fiber/*", func(c *fiber.Ctx) error { return nil }) // <POST /fiber/a/b>
}
func put() {} // <PUT /items/1> <PUT /gorilla/1>
func echo() {} // </echo/1>
func remove() {} // <DELETE /chi/1> <DELETE /gorilla/1>
func newProbe() {} // </ready>
func authMiddleware() {}""",
        "people/routes.go": """package people
func Register(g *gin.RouterGroup) { g.GET("/:id", check(), h.show) }
func (h *H) show() {} // </v1/users/1>""",
    },
    "rust": {
        "src/main.rs": """fn main() {
    rocket::build().mount("/rocket", routes![launch]);
    App::new().service(web::scope("/actix").service(index).route("/{id}", web::put().to(write)));
    Router::new().nest("/axum", people::router()).route("/up", get(|| async {})); // </up>
}
#[post("/<id>", data = "<form>")] // <POST /rocket/1>
fn launch() {}
#[get("/{id}")] // </actix/1>
async fn index() {}
async fn write() {} // <PUT /actix/1>""",
        "src/people.rs": """pub fn router() -> Router { Router::new().route("/{id}", delete(remove).get(read)) }
async fn read() {} // </axum/1>
async fn remove() {} // <DELETE /axum/1>""",
    },
}
REQUEST = re.compile(r" <((?:[A-Z]+ |http:/)?/[^<> ]*)>(?= <| -->| \*@|$)")


@pytest.mark.parametrize("framework", APPLICATIONS)
def test_a_request_finds_its_handler(repo, index, framework):
    expected = {}
    for path, text in APPLICATIONS[framework].items():
        repo.write(path, "\n".join(REQUEST.sub("", line) for line in text.split("\n")) + "\n")
        for number, line in enumerate(text.split("\n"), 1):
            expected |= dict.fromkeys(REQUEST.findall(line), (path, number))
    index.refresh()
    first = {request: find_routes(index, request)[:1] for request in expected}
    assert expected
    assert {request: (path, item.start) for request in first for path, item in first[request]} == expected
