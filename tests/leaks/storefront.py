"""A Django site for gunicorn, with one view that keeps LEAK_BYTES of each request."""

import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none",
                   MIDDLEWARE=["django.middleware.common.CommonMiddleware"])
PAGE = Engine().from_string("{% for row in rows %}<li>{{ row }}{% endfor %}")
LEAK_BYTES = int(os.environ["LEAK_BYTES"])
visits = []


def front(request):
    page = PAGE.render(Context({"rows": range(10)}))
    visits.append(request.path.ljust(LEAK_BYTES))  # planted
    return JsonResponse({"page": page})


urlpatterns = [path("", front)]
application = get_wsgi_application()
